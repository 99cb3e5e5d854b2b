#include "tests/bench/cpu/perf_run.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <stdexcept>

#include "tests/bench/support/daemon_run.h"

namespace profd::testing {
namespace {

// perf leaves inlined functions to addr2line, and does not always wait for it.
double CpuSecondsWithOrphans(const Argv& command) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  Subprocess process(command, Discarding());
  const Outcome outcome = process.Wait();
  double seconds = outcome.cpu_seconds;
  for (rusage usage{}; wait4(-process.pid(), nullptr, 0, &usage) > 0;) {
    for (const timeval time : {usage.ru_utime, usage.ru_stime}) {
      seconds += time.tv_sec + time.tv_usec / 1e6;
    }
  }
  prctl(PR_SET_CHILD_SUBREAPER, 0);
  if (outcome.status != 0) throw std::runtime_error("perf failed: " + outcome.err);
  return seconds;
}

}  // namespace

PerfRun::PerfRun(pid_t target) {
  record_.emplace(Argv{"perf", "record", "--event=cpu-clock", "--count=1000000",
                       "--call-graph=dwarf,32768", "--no-buildid-cache", "--control=fd:0,1",
                       "--output", data_, "--pid", std::to_string(target)},
                  Offline());
  // The ping is answered once the events are on.
  record_->Tell("ping");
  record_->Await("ack");
}

void PerfRun::Stop() {
  record_->Signal(SIGINT);
  recording_seconds_ = record_->Wait().cpu_seconds;
  const std::string lines = OutputOf(
      {"perf", "script", "--fields=event", "--hide-call-graph", "--input", data_}, Offline());
  samples_ = static_cast<double>(std::ranges::count(lines, '\n'));
  if (samples_ == 0) throw std::runtime_error("perf took no sample: " + record_->err());
}

double PerfRun::MicrosPerSample(bool with_inlines) const {
  const double naming_seconds = CpuSecondsWithOrphans(
      {"perf", "script", with_inlines ? "--inline" : "--no-inline", "--input", data_});
  return (recording_seconds_ + naming_seconds) * 1e6 / samples_;
}

double PerfRun::BytesPerSample() const {
  return static_cast<double>(std::filesystem::file_size(data_)) / samples_;
}

}  // namespace profd::testing
