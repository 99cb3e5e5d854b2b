#pragma once

#include <string>

#include "proto/service.pb.h"
#include "tests/support/scratch.h"
#include "tests/support/subprocess.h"

namespace profd::testing {

// So that no tool asks a server for debug files.
SpawnOptions Offline();
// The same, and its output is thrown away, so that it pays for no file.
SpawnOptions Discarding();

// Runs a command that way. It throws unless that succeeds.
Outcome RunDiscarding(const Argv& command);

// The built profd on a private socket, and what it costs. Its calls throw when a step fails.
class DaemonRun {
 public:
  // Returns once it is ready.
  explicit DaemonRun(pid_t target, const Argv& flags = {});

  const Subprocess& process() const { return *process_; }
  const std::string& socket() const { return socket_; }

  Argv Profctl(const Argv& arguments) const;
  std::string Ctl(const Argv& arguments) const { return OutputOf(Profctl(arguments)); }
  v1::GetStatusResponse Status() const;

  double CpuSeconds() const { return CpuSecondsOf(process_->pid()); }
  // What is resident, with the rings, which newer kernels leave out of that.
  double Megabytes() const;
  double PeakMegabytes() const;
  // How often its present threads have gone to sleep.
  uint64_t Sleeps() const;
  size_t Descriptors() const;

 private:
  const Scratch scratch_;
  const std::string socket_ = scratch_.PathOf("profd.sock");
  std::optional<Subprocess> process_;
};

// The samples that were taken and never reached the store.
uint64_t SamplesLost(const v1::Losses& losses);

// Removes the perf map that a process may have left in /tmp.
class PerfMapRemover {
 public:
  explicit PerfMapRemover(pid_t pid) : path_("/tmp/perf-" + std::to_string(pid) + ".map") {}
  PerfMapRemover(const PerfMapRemover&) = delete;
  PerfMapRemover& operator=(const PerfMapRemover&) = delete;
  ~PerfMapRemover() { unlink(path_.c_str()); }

 private:
  const std::string path_;
};

}  // namespace profd::testing
