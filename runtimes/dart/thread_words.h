#pragma once

// Shared by profd and its BPF program, and so in C.

#include <linux/types.h>

// For TickProbe.
enum { kDartReader = 1 };

// Where to read, in one process.
struct DartProbe {
  // From the thread pointer to the variable that holds the current Thread.
  __s32 thread_slot;
  __u32 vm_tag_offset;
  // Of the UserTag object. A copy of its id is the word before.
  __u32 user_tag_offset;
  // That of UTF-16 strings is the next.
  __u32 latin1_class_id;
};

enum { kDartLabelBytes = 128 };

// What a Dart thread held at the instant of a sample. What could not be read is 0.
struct DartThreadWords {
  // 0 too for a thread that is outside the VM.
  __u64 thread;
  __u64 vm_tag;
  __u64 user_tag_id;
  __u64 id_in_user_tag;
  // In characters.
  __u64 label_length;
  // 1 or 2, if the label was a string and has been copied as far as there is room.
  __u64 bytes_per_character;
  __u8 label[kDartLabelBytes];
};
