#pragma once

#include <optional>
#include <string>

#include "tests/bench/support/daemon_run.h"

namespace profd::testing {

// A real program that waits for Go, and then works for ever.
class Workload {
 public:
  // One of a BenchPlan's workloads.
  explicit Workload(const std::string& name);

  pid_t pid() const { return program_->pid(); }

  void Go();
  // It stays, so that it can still be named.
  void Halt();

 private:
  const Scratch scratch_;
  std::optional<PerfMapRemover> map_remover_;
  std::optional<Subprocess> program_;
  // For a server.
  Argv load_command_;
  std::optional<Subprocess> load_;
};

}  // namespace profd::testing
