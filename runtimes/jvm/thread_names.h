#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>

#include "base/time_budget.h"
#include "runtimes/instance.h"
#include "runtimes/jvm/vm/thread_list.h"

namespace profd::jvm {

// Gives Java threads their whole names. The kernel keeps only 15 bytes of a name, and JDK 8 tells
// it none. Owned by the ingest thread.
class ThreadNames {
 public:
  // Both must outlive it.
  ThreadNames(ProgramAccess& program, const Layout& layout) : program_(program), layout_(layout) {}

  // `name` is the kernel's, or what an earlier call made of it.
  void Complete(pid_t tid, MonoTime time, std::string& name);

 private:
  struct Known {
    // Empty if the JVM has no better one.
    std::string name;
    MonoTime read_again_at;
    Duration interval{};
  };

  bool Fits(const std::string& whole, const std::string& name) const;
  std::string Read(pid_t tid);
  // 0 if it is no Java thread.
  VirtualAddress FindThread(const MemoryReader& memory, pid_t inner_id);

  ProgramAccess& program_;
  const Layout& layout_;
  std::optional<ThreadList> list_;
  absl::flat_hash_map<pid_t, Known> known_;
  // By the JVM's own ids. An entry may be out of date.
  absl::flat_hash_map<pid_t, VirtualAddress> addresses_;
  TimeBudget budget_;
};

}  // namespace profd::jvm
