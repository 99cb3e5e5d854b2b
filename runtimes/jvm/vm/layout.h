#pragma once

#include <vector>

#include "base/status.h"
#include "runtimes/jvm/vm/vm_structs.h"

namespace profd::jvm {

// One of the reserved regions in which a JVM keeps its generated code.
struct CodeHeap {
  AddressRange range;
  // For each segment, a byte that says how far back to step towards the start of its block.
  VirtualAddress segment_map = 0;
  uint32_t segment_shift = 0;
};

// Where one running JVM keeps what profd reads. None of it changes. Members are named after
// HotSpot's own.
struct Layout {
  // The JDK's: 8, 11, 17 and so on.
  int version = 0;
  std::vector<CodeHeap> heaps;
  VirtualAddress call_stub_return = 0;
  // Whether -XX:+DebugNonSafepoints has the compilers describe every instruction.
  bool describes_all_code = false;
  // As FindUnloadCounter gives it.
  VirtualAddress unload_counter = 0;

  struct {
    uint32_t header_bytes = 0;
    Field used;
  } block;

  // Some versions hold an address where others hold an offset. The field's size tells which.
  struct {
    Field name, size, code_begin, code_end, frame_size, frame_complete;
  } blob;

  struct {
    Field method, compile_id, level, verified_entry, deopt_handler, deopt_mh_handler, orig_pc;
    Field pcs, pcs_end, scopes, metadata;
    // From JDK 23 and 25 on, parts of it lie outside the blob.
    Field immutable_data, mutable_data, relocation_size;
  } nmethod;

  struct {
    uint32_t bytes = 0;
    Field pc, scope;
  } pc_desc;

  struct {
    // The address of the pointer to the queue of codelets.
    VirtualAddress queue = 0;
    Field buffer, end, size, description;
    uint32_t codelet_bytes = 0;
  } interpreter;

  struct {
    Field const_method, access_flags, constants, flags, code_size, name, signature;
    uint32_t const_method_bytes = 0;
  } method;

  struct {
    uint32_t bytes = 0;
    Field holder, cache, source_file;
  } pool;

  struct {
    Field name, source_file, constants, fields, field_stream;
  } klass;

  struct {
    Field length, body;
  } symbol;

  // Threads keep the kernel's names if any of these is missing. Addresses are those of variables.
  struct {
    // A linked list up to JDK 11, and then an array.
    VirtualAddress first = 0, list = 0;
    Field next, length, array;
    Field os_thread, id, object;
    bool object_is_handle = false;
    VirtualAddress thread_class = 0, string_class = 0, oop_base = 0, oop_shift = 0;
    bool compresses_oops = false, compresses_classes = false, has_compact_headers = false;
    bool uses_zgc = false;
  } threads;
};

// UNAVAILABLE while the JVM is still starting. Any other error is final, and its message is the
// words after "because".
absl::StatusOr<Layout> ReadLayout(const MemoryReader& memory, const VmExports& exports);

}  // namespace profd::jvm
