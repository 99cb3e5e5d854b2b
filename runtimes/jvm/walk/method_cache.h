#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>

#include "runtimes/jvm/vm/method.h"
#include "runtimes/jvm/walk/frame_table.h"
#include "runtimes/jvm/walk/reuse_log.h"

namespace profd::jvm {

// The methods that samples have met, by address. A method dies with its class, so each is checked
// again once in a batch of samples. For one thread at a time.
class MethodCache {
 public:
  struct Method {
    MethodHeader header;
    FrameTable::FunctionId function{};
    LineTable lines;
    MonoTime first_read;
    // It was still there at this time.
    MonoTime checked;
    MonoTime last_ran;
  };

  // All must outlive it.
  MethodCache(const Layout& layout, FrameTable& table, ReuseLog& reuse)
      : layout_(layout), table_(table), reuse_(reuse) {}

  // Null if there is no method at the address. Valid until the next call.
  const Method* Find(const LateMemory& program, VirtualAddress address);

 private:
  // Null if it is not known, or cannot be shown to be still there.
  Method* Recall(const LateMemory& program, VirtualAddress address);
  Method* Read(const LateMemory& program, VirtualAddress address);
  // For a JVM that does not count what it unloads. `newest` becomes a witness.
  void CheckWitnesses(const LateMemory& program, VirtualAddress newest);

  const Layout& layout_;
  FrameTable& table_;
  ReuseLog& reuse_;
  absl::flat_hash_map<VirtualAddress, Method> methods_;
  size_t bytes_ = 0;
  std::deque<VirtualAddress> latest_;
};

}  // namespace profd::jvm
