#include "daemon/handover.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <map>
#include <set>

#include "cli/client/client.h"
#include "daemon/log.h"

namespace profd {
namespace {

// Those that the daemon does not follow, or cannot be seen to.
std::set<std::string> UnmetFlags(const Options& options, const v1::GetStatusResponse& daemon) {
  const EngineOptions& wanted = options.engine;
  const v1::Settings& has = daemon.settings();
  const char* events = wanted.events == EventChoice::kPerCpu ? "per-cpu" : "per-thread";
  std::map<std::string, bool> is_met = {
      {"pid", true},
      {"socket", true},
      {"events", wanted.events == EventChoice::kAuto || daemon.events() == events},
      {"sampler", (daemon.sampler() == "perf") == (wanted.sampler_choice == SamplerChoice::kPerf)},
      {"period", Duration(has.period_ns()) == wanted.sampler.period},
      {"depth", has.depth() == wanted.depth},
      {"buffer", has.buffer_bytes() == wanted.buffer_bytes},
      {"stack-copy",
       has.auto_stack_copy() == wanted.auto_stack_copy &&
           (wanted.auto_stack_copy || has.stack_copy_bytes() == wanted.sampler.stack_copy_bytes)},
      {"no-children", true},
      {"off-cpu", has.off_cpu() == wanted.off_cpu},
      {"native-alloc", has.native_alloc() == wanted.native_alloc},
      {"alloc-interval", has.alloc_interval_bytes() == wanted.heap.interval},
  };
  std::set<std::string> unmet;
  for (const Assignment& flag : options.flags) {
    if (!is_met[flag.name]) unmet.insert("--" + flag.name);
  }
  return unmet;
}

}  // namespace

absl::StatusOr<int> HandOver(const Options& options) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Client> daemon,
                   Client::Connect({.socket = options.socket}));
  ASSIGN_OR_RETURN(const v1::GetStatusResponse running, daemon->GetStatus());
  if (const std::set<std::string> unmet = UnmetFlags(options, running); !unmet.empty()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "a daemon is already listening at ", options.socket,
        ", and that daemon keeps its own settings. Leave out ", absl::StrJoin(unmet, ", "),
        ", or add --socket PATH for a daemon of your own, or --duration for one profile"));
  }
  int status = 0;
  for (const pid_t pid : options.pids) {
    const absl::StatusOr<v1::AttachResponse> attached =
        daemon->Attach(pid, !options.engine.sampler.follow_children);
    if (attached.ok()) {
      const v1::Target& target = attached->target();
      Log(absl::StrCat("handed ", DescribeAttached(*attached), " to the daemon at ",
                       options.socket));
      if (!target.heap().refusal().empty()) Warn(target.heap().refusal());
    } else {
      Log(attached.status());
      status = kExitFailed;
    }
  }
  return status;
}

}  // namespace profd
