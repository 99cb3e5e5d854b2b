#pragma once

// The part of the BPF program that reads a Dart thread's tags. Reading them any later would give
// other tags. A read that fails gives zeros, and the target notices nothing.

#include "runtimes/dart/thread_words.h"

// A pointer to an object is its address plus one. An integer is stored doubled.
enum {
  kHeaderField = -1,
  kClassIdShift = 12,
  kUserTagLabelField = 7,
  kUserTagIdField = 15,
  kStringLengthField = 7,
  kStringDataField = 15,
};

static __always_inline __u64 UserWordAt(__u64 address) {
  __u64 word = 0;
  bpf_probe_read_user(&word, sizeof(word), (const void*)address);
  return word;
}

static __always_inline void ReadDartLabel(const struct DartProbe* probe, __u64 label,
                                          struct DartThreadWords* words) {
  const __u32 class_id = (__u32)UserWordAt(label + kHeaderField) >> kClassIdShift;
  const __u32 is_wide = class_id - probe->latin1_class_id;
  if (is_wide > 1) return;
  words->label_length = UserWordAt(label + kStringLengthField) >> 1;
  __u64 size = words->label_length << is_wide;
  if (size > kDartLabelBytes) size = kDartLabelBytes;
  if (bpf_probe_read_user(words->label, size, (const void*)(label + kStringDataField)) == 0) {
    words->bytes_per_character = 1 + is_wide;
  }
}

// `words` must start as zeros.
static __always_inline void ReadDartThread(const struct DartProbe* probe, __u64 thread_pointer,
                                           struct DartThreadWords* words) {
  const __u64 thread = words->thread = UserWordAt(thread_pointer + probe->thread_slot);
  if (thread == 0) return;
  words->vm_tag = UserWordAt(thread + probe->vm_tag_offset);
  words->user_tag_id = UserWordAt(thread + probe->user_tag_offset - sizeof(__u64));
  if (words->user_tag_id == 0) return;
  const __u64 tag = UserWordAt(thread + probe->user_tag_offset);
  words->id_in_user_tag = UserWordAt(tag + kUserTagIdField);
  ReadDartLabel(probe, UserWordAt(tag + kUserTagLabelField), words);
}
