#pragma once

// Walks the frames of one CPython thread. The BPF program runs this at the tick, and profd runs it
// on a blocked thread, so it is in C, and is cut into steps that the kernel can verify one by one.
// Every pointer that it follows is untrusted.

#include "runtimes/python/probe.h"

// NOLINTBEGIN(google-readability-casting, modernize-use-nullptr): it is C.

#define PYTHON_INLINE static inline __attribute__((always_inline))

enum {
  kPythonMaxSteps = 4096,
  kPythonMaxNameBytes = 256,
  kPythonMaxFileBytes = 512,
  kPythonMaxLinesBytes = 4096,
  kPythonRecordBytes = 31744,
  // Past this, the rest of a record is kept for frames.
  kPythonRoomForCode = 12288,
};

enum PythonPhase { kPythonCached, kPythonSearching, kPythonWalking };

struct PythonWalk {
  // PythonItems, each followed by its bytes.
  __u64 record[kPythonRecordBytes / 8];
  __u32 used;

  __u32 phase;
  __u32 frames;
  // How many there were at the start of this activation of the interpreter.
  __u32 frames_outside;
  struct PythonProbe probe;
  // For the functions below.
  __u64 host[2];
  // The thread state that is being tried, and the next ones to look at.
  __u64 thread;
  __u64 next_thread;
  __u64 next_interpreter;
  __u64 frame;
  __u64 cframe;
  __u64 next_cframe;
  // The last file's name, and a hash of its text.
  __u64 file;
  __u64 file_hash;
  // The start of the object that was read last, and of a string.
  __u64 object[32];
  __u64 text[32];
};

// The includer defines these. The first two return whether they could read.
PYTHON_INLINE int PythonRead(struct PythonWalk* walk, void* into, __u32 size, __u64 address);
// Copies a C string into `walk->text`. Returns its size with the NUL, or 0.
PYTHON_INLINE __u32 PythonReadText(struct PythonWalk* walk, __u64 address);
// Whether a pthread_t is that of the thread to walk.
PYTHON_INLINE int PythonIsWanted(struct PythonWalk* walk, __u64 thread_id);
// Where to keep `key` once the record has described its code object. Null if that is not needed.
PYTHON_INLINE __u64* PythonSlotIfNew(struct PythonWalk* walk, __u64* key);

PYTHON_INLINE __u64 PythonField(const __u64* words, __u32 offset) {
  return words[offset / 8 % 32] >> (offset % 8 * 8);
}

PYTHON_INLINE __u64 PythonWordAt(struct PythonWalk* walk, __u64 address) {
  return PythonRead(walk, walk->text, 8, address) ? walk->text[0] : 0;
}

PYTHON_INLINE __u64 PythonMix(__u64 hash, __u64 word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15;
  return hash ^ hash >> 32;
}

// Null if the record is full. There is always room for the end.
PYTHON_INLINE struct PythonItem* PythonAdd(struct PythonWalk* walk, __u32 kind, __u64 address,
                                           __u32 detail, __u32 value) {
  const __u64 at = walk->used / 8;
  if (at > kPythonRecordBytes / 8 - (kind == kPythonEnd ? 2 : 4)) return 0;
  struct PythonItem* item = (struct PythonItem*)&walk->record[at];
  item->address = address;
  item->detail = detail;
  item->kind_and_value = value << kPythonKindBits | kind;
  walk->used += sizeof(*item);
  return item;
}

PYTHON_INLINE int PythonCopy(struct PythonWalk* walk, __u32 kind, __u64 address, __u32 detail,
                             __u64 size) {
  const __u64 at = walk->used / 8 + 2;
  if (at > (kPythonRecordBytes - kPythonMaxLinesBytes) / 8 || size > kPythonMaxLinesBytes) return 0;
  if (!PythonRead(walk, &walk->record[at], size, address)) return 0;
  PythonAdd(walk, kind, address, detail, size);
  walk->used += (size + 7) / 8 * 8;
  return 1;
}

// Of a long string it keeps the end, which says most about a path.
PYTHON_INLINE int PythonCopyString(struct PythonWalk* walk, __u32 kind, __u64 string, __u64 limit) {
  const struct PythonLayout* layout = &walk->probe.layout;
  // The length comes first, and the state 16 bytes later.
  if (!PythonRead(walk, walk->text, 24, string + layout->object_size)) return 0;
  const __u64 state = walk->text[2] >> layout->string_kind_bit;
  const __u64 width = state & 7;
  const __u64 start = string + ((state & 16) != 0 ? layout->ascii_text : layout->other_text);
  // Only a compact string has its text in place.
  const __u64 size = (state & 8) != 0 ? walk->text[0] * width : 0;
  const __u64 kept = size < limit ? size : limit;
  return PythonCopy(walk, kind, start + size - kept, width, kept);
}

// Describes the code object whose start is in `walk->object`. On failure it adds nothing.
PYTHON_INLINE int PythonCopyCode(struct PythonWalk* walk) {
  const struct PythonLayout* layout = &walk->probe.layout;
  const __u32 before = walk->used;
  const __u64 lines = PythonField(walk->object, layout->code_lines);
  const __u64 size = PythonWordAt(walk, lines + layout->object_size);
  PythonAdd(walk, kPythonCode, PythonField(walk->object, layout->object_size - 8),
            PythonField(walk->object, layout->code_first_line), 0);
  if (PythonCopyString(walk, kPythonName, PythonField(walk->object, layout->code_name),
                       kPythonMaxNameBytes) &&
      PythonCopyString(walk, kPythonFile, PythonField(walk->object, layout->code_file),
                       kPythonMaxFileBytes) &&
      PythonCopy(walk, kPythonLines, lines + layout->object_size + 16, size,
                 size < kPythonMaxLinesBytes ? size : (__u64)kPythonMaxLinesBytes)) {
    return 1;
  }
  walk->used = before;
  return 0;
}

// Of the last 32 bytes, where names and paths differ most. Text that is not ASCII counts as empty.
PYTHON_INLINE __u64 PythonHashText(struct PythonWalk* walk, __u64 string) {
  const __u64 size = PythonReadText(walk, string + walk->probe.layout.ascii_text);
  const __u64 last = size / 8 % 32;
  __u64 hash = PythonMix(size, walk->text[last] & (((__u64)1 << size % 8 * 8) - 1));
  // Without a branch, each of which the kernel would have to follow.
  for (__u64 back = 1; back <= 4; ++back) {
    hash = PythonMix(hash, walk->text[(last - back) % 32] & (((last - back) >> 63) - 1));
  }
  return hash;
}

// Reads a code object into `walk->object`, and returns what tells it from the others that have had
// its address. 0 if it cannot be read.
PYTHON_INLINE __u32 PythonIdentify(struct PythonWalk* walk, __u64 code) {
  const struct PythonLayout* layout = &walk->probe.layout;
  if (!PythonRead(walk, walk->object, layout->code_size, code)) return 0;
  const __u64 name = PythonField(walk->object, layout->code_name);
  const __u64 file = PythonField(walk->object, layout->code_file);
  __u64 hash = PythonMix(PythonMix(name, file), PythonField(walk->object, layout->code_lines));
  hash = PythonMix(hash, (__u32)PythonField(walk->object, layout->code_first_line));
  if (layout->code_version != 0) {
    return PythonMix(hash, (__u32)PythonField(walk->object, layout->code_version)) | 1;
  }
  // Before 3.12 nothing numbers them, and their strings' addresses are used again too.
  // The word after the header has the size of the bytecode in 3.11, and argument counts before.
  hash = PythonMix(hash, PythonField(walk->object, layout->object_size));
  if (file != walk->file) walk->file_hash = PythonHashText(walk, file);
  walk->file = file;
  return PythonMix(PythonMix(hash, walk->file_hash), PythonHashText(walk, name)) | 1;
}

// From the start of the bytecode, in bytes. `position` and `copy` are from the frame.
PYTHON_INLINE __u32 PythonOffset(struct PythonWalk* walk, __u64 code, __u64 position, __u32 copy) {
  const struct PythonLayout* layout = &walk->probe.layout;
  if (layout->code_bytecode == 0) return (__u32)position * layout->position_unit;
  if (layout->code_copies == 0 || copy == 0) return position - (code + layout->code_bytecode);
  // Without the GIL, each thread runs a copy of its own.
  const __u64 copies = PythonField(walk->object, layout->code_copies);
  return position - PythonWordAt(walk, copies + 8 + 8 * (__u64)copy);
}

// These two return whether there is more to do.
PYTHON_INLINE int PythonFinish(struct PythonWalk* walk, __u32 how) {
  // A thread has a state in each interpreter that it has entered.
  if (walk->frames == 0 && walk->phase == kPythonWalking) {
    walk->phase = kPythonSearching;
    walk->used = 0;
    return 1;
  }
  PythonAdd(walk, kPythonEnd, walk->probe.interpreters, 0, how);
  return 0;
}

// 3.11 and 3.12 keep a "cframe" on the C stack for each activation. It names the activation's
// innermost frame, and the next cframe out.
PYTHON_INLINE void PythonEnter(struct PythonWalk* walk, __u64 cframe) {
  const int was_read = PythonRead(walk, walk->text, 16, cframe + walk->probe.layout.cframe_frame);
  walk->cframe = was_read ? cframe : 0;
  walk->frame = was_read ? walk->text[0] : 0;
  walk->next_cframe = was_read ? walk->text[1] : 0;
}

// The interpreter publishes a cframe before it fills it. So an activation is sound only if its
// outermost frame leads to the frame that the next cframe names.
PYTHON_INLINE int PythonLeave(struct PythonWalk* walk, int reached_entry, __u64 caller) {
  __u64 anchor = walk->frame;
  int is_sound = reached_entry;
  walk->frame = caller;
  if (walk->probe.layout.has_cframes) {
    anchor = walk->cframe;
    PythonEnter(walk, walk->next_cframe);
    is_sound &= walk->frame == caller;
  }
  if ((walk->frames != walk->frames_outside || is_sound) &&
      !PythonAdd(walk, kPythonEntry, anchor, 0, is_sound)) {
    return PythonFinish(walk, kPythonAtLimit);
  }
  walk->frames_outside = walk->frames;
  return (walk->frame | walk->cframe) != 0 || PythonFinish(walk, kPythonAtRoot);
}

PYTHON_INLINE int PythonWalkFrame(struct PythonWalk* walk) {
  const struct PythonLayout* layout = &walk->probe.layout;
  const int has_entries = layout->frame_entry != 0;
  if (walk->frame == 0 && !has_entries) return PythonFinish(walk, kPythonAtRoot);
  if (walk->frames >= walk->probe.depth) return PythonFinish(walk, kPythonAtLimit);
  int reached_entry = 0;
  __u64 caller = 0;
  int is_sound =
      walk->frame != 0 && PythonRead(walk, walk->object, layout->frame_size, walk->frame);
  if (is_sound) {
    caller = PythonField(walk->object, layout->frame_previous);
    reached_entry =
        has_entries && (__u8)PythonField(walk->object, layout->frame_entry) >= layout->entry_value;
  }
  // From 3.12, an entry is a frame of its own, which runs no code.
  if (is_sound && !(reached_entry && layout->code_version != 0)) {
    const __u64 code = PythonField(walk->object, layout->frame_code) & ~(__u64)7;
    const __u64 position = PythonField(walk->object, layout->frame_position);
    const __u32 copy = PythonField(walk->object, layout->frame_copy);
    const __u32 identity = PythonIdentify(walk, code);
    is_sound = identity != 0;
    __u64 key = PythonMix(code, identity);
    __u64* slot = is_sound && walk->used < kPythonRoomForCode ? PythonSlotIfNew(walk, &key) : 0;
    if (slot != 0 && PythonCopyCode(walk)) *slot = key;
    if (!PythonAdd(walk, kPythonFrame, code, identity, PythonOffset(walk, code, position, copy))) {
      return PythonFinish(walk, kPythonAtLimit);
    }
    walk->frames += is_sound;
  }
  if (!is_sound && !layout->has_cframes) {
    return PythonFinish(walk,
                        walk->frame == 0 && walk->frames == 0 ? kPythonAtRoot : kPythonBroken);
  }
  if (!is_sound || reached_entry) return PythonLeave(walk, is_sound, caller);
  walk->frame = caller;
  return 1;
}

// Looks at one thread state: first the one that served last time, and then those in the lists.
PYTHON_INLINE int PythonSearch(struct PythonWalk* walk) {
  const struct PythonLayout* layout = &walk->probe.layout;
  const int is_listed = walk->phase == kPythonSearching;
  if (is_listed && walk->next_thread == 0) {
    const __u64 interpreter = walk->next_interpreter;
    if (interpreter == 0) return PythonFinish(walk, kPythonAtRoot);
    walk->next_thread = PythonWordAt(walk, interpreter + layout->interpreter_threads);
    walk->next_interpreter = PythonWordAt(walk, interpreter + layout->interpreter_next);
    return 1;
  }
  if (is_listed) walk->thread = walk->next_thread;
  const int was_read = PythonRead(walk, walk->object, layout->thread_size, walk->thread);
  if (is_listed) walk->next_thread = was_read ? PythonField(walk->object, layout->thread_next) : 0;
  walk->phase = kPythonSearching;
  if (!was_read || !PythonIsWanted(walk, PythonField(walk->object, layout->thread_id))) return 1;
  walk->phase = kPythonWalking;
  walk->cframe = 0;
  walk->frame = PythonField(walk->object, layout->thread_frame);
  if (layout->has_cframes) PythonEnter(walk, walk->frame);
  return 1;
}

// `walk->probe` and `walk->host` must be set. `thread` is a guess, or 0.
PYTHON_INLINE void PythonStart(struct PythonWalk* walk, __u64 thread) {
  walk->used = walk->frames = walk->frames_outside = 0;
  walk->phase = kPythonCached;
  walk->thread = thread;
  walk->next_thread = walk->file = 0;
  walk->next_interpreter = PythonWordAt(walk, walk->probe.interpreters);
}

// Returns whether there is more to do. A record that has no end has met kPythonMaxSteps.
PYTHON_INLINE int PythonStep(struct PythonWalk* walk) {
  return walk->phase == kPythonWalking ? PythonWalkFrame(walk) : PythonSearch(walk);
}

// NOLINTEND(google-readability-casting, modernize-use-nullptr)
