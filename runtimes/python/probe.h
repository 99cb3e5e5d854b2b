#pragma once

// Shared by profd and its BPF program, and so in C.

#include <linux/types.h>

// For TickProbe.
enum { kPythonReader = 2 };

// Where one build of CPython keeps what the walk needs, in bytes. What a version lacks is 0.
struct PythonLayout {
  // In _PyRuntime, and in an interpreter.
  __u16 runtime_interpreters;
  __u16 runtime_gil;
  __u16 interpreter_next;
  __u16 interpreter_threads;
  __u16 interpreter_gil_pointer;

  // Each `size` is how much of the structure is read.
  __u8 thread_size;
  __u8 thread_next;
  __u8 thread_id;
  // Its innermost frame or, where there are those, its innermost cframe.
  __u8 thread_frame;
  __u8 has_cframes;
  __u8 cframe_frame;

  __u8 frame_size;
  __u8 frame_previous;
  __u8 frame_code;
  __u8 frame_position;
  // If the position is no pointer: the bytes that it counts in.
  __u8 position_unit;
  __u8 frame_copy;
  // A byte that is at least `entry_value` in the outermost frame of an activation. Without it, each
  // frame has an activation to itself.
  __u8 frame_entry;
  __u8 entry_value;

  // The header of any object, which ends with its type.
  __u8 object_size;
  __u8 code_size;
  __u8 code_name;
  __u8 code_file;
  __u8 code_lines;
  __u8 code_first_line;
  __u8 code_version;
  __u8 code_bytecode;
  __u8 code_copies;

  __u8 ascii_text;
  __u8 other_text;
  __u8 string_kind_bit;
};

struct PythonProbe {
  // The address of the pointer to the first interpreter.
  __u64 interpreters;
  // When it changes, each code object is described again.
  __u64 generation;
  __u32 depth;
  struct PythonLayout layout;
};

// A record of a walk lists these, from the innermost frame outwards.
enum PythonItemKind {
  // Its code object, the identity of that, and the offset in the bytecode.
  kPythonFrame,
  // Ends an activation: an address in its C frame, and whether its frames are sound.
  kPythonEntry,
  // The probe's `interpreters`, which tells a program from the one before an exec, and a PythonEnd.
  kPythonEnd,
  // These four precede the first frame of a code object. The first has its type and its first line.
  // The value of the others is the number of bytes that follow, which are padded to a multiple
  // of 8.
  // The detail is the width of a character, or the whole size of the line table.
  kPythonCode,
  kPythonName,
  kPythonFile,
  kPythonLines,
};

enum PythonEnd { kPythonAtRoot, kPythonAtLimit, kPythonBroken };

enum { kPythonKindBits = 3 };

struct PythonItem {
  __u64 address;
  __u32 detail;
  __u32 kind_and_value;
};
