#include "collector/heap/seccomp_check.h"

#include <linux/capability.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <thread>

#include "base/file.h"
#include "base/proc_text.h"
#include "collector/heap/bootstrap_script.h"
#include "collector/heap/filter_service.h"
#include "collector/heap/refusal.h"
#include "collector/heap/x86_64/filter_reader.h"

namespace profd {
namespace {

using std::chrono::milliseconds;

std::string ThreadStatus(const ProcDir& process, pid_t tid) {
  return ReadFileAt(process.fd(), "task/" + std::to_string(tid) + "/status").value_or("");
}

bool HasEnded(const std::string& status) {
  return status.empty() || StatusField(status, "State").starts_with('Z');
}

absl::Status CheckPrivilege() {
  const std::string status = ReadFile("/proc/self/status").value_or("");
  const uint64_t capabilities = StatusNumber(status, "CapEff", 16);
  if ((capabilities >> CAP_SYS_ADMIN & 1) != 0 && StatusField(status, "Seccomp") == "0") return {};
  return absl::PermissionDeniedError("that takes CAP_SYS_ADMIN, and no filter on profd itself");
}

// Reads each thread's filters at a moment when it will not notice.
class FilterCollector {
 public:
  FilterCollector(const ProcDir& process, const std::map<pid_t, int>& counts) : process_(process) {
    for (const auto& [tid, count] : counts) waiting_.push_back({tid, count});
  }

  // What was read is in filters() even if this fails.
  absl::Status Run() {
    RETURN_IF_ERROR(CheckPrivilege());
    const MonoTime start = Now();
    while (true) {
      for (Thread& thread : waiting_) RETURN_IF_ERROR(Try(thread));
      std::erase_if(waiting_, [](const Thread& thread) { return thread.done; });
      if (waiting_.empty() || (Now() - start > milliseconds(250) && RestAreAlike())) return {};
      if (Now() - start > milliseconds(2000)) {
        return absl::UnavailableError("stopping it would disturb the system call that it waits in");
      }
      std::this_thread::sleep_for(std::chrono::microseconds(500));
    }
  }

  const std::vector<SeccompFilter>& filters() const { return filters_; }

 private:
  struct Thread {
    pid_t tid;
    int filter_count;
    std::string switches;
    MonoTime looked_at;
    bool done = false;
  };

  absl::Status Try(Thread& thread) {
    const MonoTime previous_look = std::exchange(thread.looked_at, Now());
    const std::string status = ThreadStatus(process_, thread.tid);
    const std::string switches = StatusField(status, "voluntary_ctxt_switches");
    // A wait that has only just begun loses nothing by starting over.
    const bool just_blocked = std::exchange(thread.switches, switches) != switches &&
                              Now() - previous_look < milliseconds(2);
    thread.done = HasEnded(status);
    if (thread.done || !(just_blocked || CanStopUnnoticed(process_, thread.tid))) return {};
    thread.done = true;
    const absl::StatusOr<std::vector<SeccompFilter>> read = ReadSeccompFilters(thread.tid);
    if (!read.ok()) {
      return HasEnded(ThreadStatus(process_, thread.tid)) ? absl::OkStatus() : read.status();
    }
    const size_t known = filters_.size();
    for (const SeccompFilter& filter : *read) Add(filter);
    threads_differ_ |= known != 0 && filters_.size() != known;
    counts_read_.insert(thread.filter_count);
    return {};
  }

  void Add(const SeccompFilter& filter) {
    const auto same = [&](const SeccompFilter& other) {
      return other.size() == filter.size() &&
             std::memcmp(other.data(), filter.data(), filter.size() * sizeof(sock_filter)) == 0;
    };
    if (std::ranges::none_of(filters_, same)) filters_.push_back(filter);
  }

  // Threads inherit filters. If all that were read have the same, so do others with as many.
  bool RestAreAlike() const {
    return !threads_differ_ && std::ranges::all_of(waiting_, [&](const Thread& thread) {
      return counts_read_.contains(thread.filter_count);
    });
  }

  const ProcDir& process_;
  std::vector<Thread> waiting_;
  std::vector<SeccompFilter> filters_;
  std::set<int> counts_read_;
  bool threads_differ_ = false;
};

}  // namespace

SeccompCheck::SeccompCheck(const ProcDir& process) {
  for (const pid_t tid : process.Threads()) {
    const std::string status = ThreadStatus(process, tid);
    const std::string mode = StatusField(status, "Seccomp");
    strict_ |= mode == "1";
    if (mode != "2") continue;
    // Linux counts them since 5.9.
    filter_counts_[tid] =
        std::max(1L, std::strtol(StatusField(status, "Seccomp_filters").c_str(), nullptr, 10));
  }
}

absl::Status SeccompCheck::RefuseStrictMode() const {
  return strict_ ? Refusal("the process is in seccomp's strict mode") : absl::OkStatus();
}

FilterReading SeccompCheck::Read(const ProcDir& process) const {
  FilterCollector collector(process, filter_counts_);
  const absl::Status status = collector.Run();
  return {collector.filters(), status};
}

absl::Status SeccompCheck::Verify(const ProcDir& process,
                                  const std::vector<agent::ScriptStep>& calls,
                                  VirtualAddress caller, bool trust_unread) const {
  if (filter_counts_.empty()) return {};
  const auto [filters, read] = HasFilterService() ? AskFilterService(process.pid()) : Read(process);
  for (const SeccompFilter& filter : filters) {
    for (const agent::ScriptStep& call : calls) {
      if (SeccompAllows(filter, call, caller)) continue;
      return Refusal(
          "the process's seccomp filter forbids " + AgentCallName(call.number) +
              ", which the agent needs to start",
          "Allow that call, or start the program with `profd --native-alloc -- COMMAND`");
    }
  }
  if (read.ok() || trust_unread) return {};
  return Refusal(
      "the process has a seccomp filter, which could kill it for the agent's system "
      "calls, and the filter cannot be read: " +
          std::string(read.message()),
      "If you know that it allows memfd_create, start profd with --allow-seccomp. "
      "Or start the program with `profd --native-alloc -- COMMAND`");
}

bool SeccompCheck::IsOutdated(const ProcDir& process) const {
  const SeccompCheck now(process);
  int most = 0;
  for (const auto& [tid, count] : filter_counts_) most = std::max(most, count);
  return now.strict_ || std::ranges::any_of(now.filter_counts_, [&](const auto& entry) {
           const auto known = filter_counts_.find(entry.first);
           return entry.second > (known == filter_counts_.end() ? most : known->second);
         });
}

}  // namespace profd
