#include "tests/bench/support/daemon_run.h"

#include <fcntl.h>
#include <google/protobuf/util/json_util.h>

#include <sstream>
#include <stdexcept>
#include <thread>

#include "base/io/file.h"

namespace profd::testing {
namespace {

// 0 if the task has gone.
uint64_t StatusField(const std::string& task, const std::string& name) {
  const std::string status = ReadFile(task + "/status").value_or("");
  const size_t at = status.find("\n" + name + ":");
  return at == std::string::npos ? 0 : std::stoull(status.substr(at + name.size() + 2));
}

std::string ProcPath(pid_t pid) { return "/proc/" + std::to_string(pid); }

}  // namespace

SpawnOptions Offline() { return {.environment = {"DEBUGINFOD_URLS="}}; }

SpawnOptions Discarding() {
  SpawnOptions options = Offline();
  options.prepare = [] { dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO); };
  return options;
}

Outcome RunDiscarding(const Argv& command) {
  Outcome outcome = RunToEnd(command, Discarding());
  if (outcome.status != 0) throw std::runtime_error(command[0] + " failed: " + outcome.err);
  return outcome;
}

DaemonRun::DaemonRun(pid_t target, const Argv& flags) {
  process_.emplace(
      Argv{"daemon/profd", "--socket", socket_, "--pid", std::to_string(target)} + flags,
      Offline());
  // Await looks less and less often, which would add to the time that a start takes.
  while (process_->running() && process_->err().empty()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  process_->Await("profd: ready");
}

Argv DaemonRun::Profctl(const Argv& arguments) const {
  return Argv{"cli/profctl", "--socket", socket_} + arguments;
}

v1::GetStatusResponse DaemonRun::Status() const {
  v1::GetStatusResponse status;
  if (!google::protobuf::util::JsonStringToMessage(Ctl({"status", "--json"}), &status).ok()) {
    throw std::runtime_error("bad JSON from status");
  }
  return status;
}

double DaemonRun::Megabytes() const {
  std::istringstream lines(ReadFile(ProcPath(process_->pid()) + "/smaps").value());
  double kibibytes = 0;
  bool is_ring = false;
  for (std::string line; std::getline(lines, line);) {
    is_ring |= line.ends_with("[perf_event]");
    if (line.starts_with(is_ring ? "Size:" : "Rss:")) kibibytes += std::stod(line.substr(5));
    is_ring &= !line.starts_with("VmFlags:");
  }
  return kibibytes * 1024 / 1e6;
}

double DaemonRun::PeakMegabytes() const {
  return static_cast<double>(StatusField(ProcPath(process_->pid()), "VmHWM")) * 1024 / 1e6;
}

uint64_t DaemonRun::Sleeps() const {
  const std::string tasks = ProcPath(process_->pid()) + "/task/";
  uint64_t sleeps = 0;
  ListDirectory(AT_FDCWD, tasks, [&](const char* tid, ino_t /*inode*/) {
    sleeps += StatusField(tasks + tid, "voluntary_ctxt_switches");
    return true;
  });
  return sleeps;
}

size_t DaemonRun::Descriptors() const {
  size_t count = 0;
  ListDirectory(AT_FDCWD, ProcPath(process_->pid()) + "/fd",
                [&](const char* /*name*/, ino_t /*inode*/) {
                  ++count;
                  return true;
                });
  return count;
}

uint64_t SamplesLost(const v1::Losses& losses) {
  return losses.ring_full() + losses.thinned() + losses.over_limit() + losses.untargeted() +
         losses.unexplained();
}

}  // namespace profd::testing
