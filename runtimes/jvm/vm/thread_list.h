#pragma once

#include <absl/functional/function_ref.h>
#include <sys/types.h>

#include <string>

#include "runtimes/jvm/vm/layout.h"

namespace profd::jvm {

// Reads a JVM's threads and their names. A name lies in the Java heap, where the collector may be
// moving it, so the caller must check what it gets.
class ThreadList {
 public:
  // The layout must outlive it.
  ThreadList(const MemoryReader& memory, const Layout& layout);

  // Visits the address of each JavaThread, the newest first, for as long as `visit` returns true.
  void ForEach(const MemoryReader& memory, absl::FunctionRef<bool(VirtualAddress)> visit) const;

  // In the JVM's own pid namespace.
  pid_t IdOf(const MemoryReader& memory, VirtualAddress thread) const;
  // In UTF-8. Empty if it cannot be read.
  std::string NameOf(const MemoryReader& memory, VirtualAddress thread) const;

  // False while the JVM has yet to load the classes that this needs.
  bool can_read_names() const { return name_offset_ != 0 && value_offset_ != 0; }

 private:
  VirtualAddress Follow(const MemoryReader& memory, VirtualAddress slot, bool is_compressed) const;

  const Layout& layout_;
  uint64_t oop_base_;
  uint32_t oop_shift_;
  // Of Thread.name, String.value and String.coder. 0 if there is none.
  uint32_t name_offset_;
  uint32_t value_offset_;
  uint32_t coder_offset_;
};

}  // namespace profd::jvm
