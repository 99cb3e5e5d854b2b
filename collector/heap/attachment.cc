#include "collector/heap/attachment.h"

#include <absl/strings/str_format.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cstring>

#include "base/file.h"
#include "base/proc_text.h"
#include "base/units.h"
#include "collector/heap/agent_settings.h"
#include "collector/heap/refusal.h"

namespace profd {
namespace {

using agent::Anchor;

// The path by which the process can open one of profd's descriptors, or nothing if it may not.
std::string PathForTarget(const ProcDir& process, int descriptor) {
  const std::string own = ReadFile("/proc/self/status").value_or("");
  const std::string other = ReadFileAt(process.fd(), "status").value_or("");
  for (const char* key : {"Uid", "Gid", "CapEff"}) {
    if (StatusField(own, key) != StatusField(other, key)) return "";
  }
  const std::string path = absl::StrFormat("/proc/%d/fd/%d", getpid(), descriptor);
  const auto same_file = [&](const std::string& theirs, const std::string& ours) {
    struct stat first{};
    struct stat second{};
    return fstatat(process.fd(), theirs.c_str(), &first, 0) == 0 &&
           stat(ours.c_str(), &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
  };
  const bool reachable = prctl(PR_GET_DUMPABLE) == 1 && same_file("root" + path, path) &&
                         same_file("ns/user", "/proc/self/ns/user");
  return reachable ? path : "";
}

absl::Status BootstrapFailure(const Anchor& anchor) {
  const std::string reason =
      anchor.result < 0 ? std::strerror(-anchor.result) : "it gave an unexpected result";
  return Refusal("the process could not start profd's agent, because its " +
                     AgentCallName(anchor.last_call) + " failed: " + reason,
                 "Check its limits on descriptors and address space, and whether a security policy "
                 "keeps it from running code in a memfd");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Attachment>> Attachment::Create(const ProcDir& process,
                                                               const HeapOptions& options,
                                                               Threads threads) {
  ASSIGN_OR_RETURN(TargetMemory memory, TargetMemory::Open(process));
  ASSIGN_OR_RETURN(const TargetMemory witness, memory.Duplicate());
  const auto attach = [&]() -> absl::StatusOr<std::unique_ptr<Attachment>> {
    RETURN_IF_ERROR(memory.Lock());
    ASSIGN_OR_RETURN(const LoadedProgram program, InspectProgram(process, memory));
    Slack slack(program);
    ASSIGN_OR_RETURN(HookPlan plan, PlanHooks(program, threads, slack));
    std::unique_ptr<Attachment> attachment(
        new Attachment(process, options, Patcher(std::move(memory), std::move(plan))));
    RETURN_IF_ERROR(attachment->Install(program, slack, threads));
    return attachment;
  };
  absl::StatusOr<std::unique_ptr<Attachment>> attachment = attach();
  // An exec in the meantime explains any failure.
  if (!attachment.ok() && witness.IsGone()) return StillLoading();
  return attachment;
}

Attachment::Attachment(const ProcDir& process, const HeapOptions& options, Patcher patcher)
    : process_(process), options_(options), patcher_(std::move(patcher)), seccomp_(process) {}

Attachment::~Attachment() {
  Unhook();
  if (agent_ && !IsGone()) agent_->Clear();
}

absl::Status Attachment::Install(const LoadedProgram& program, const Slack& slack,
                                 Threads threads) {
  status_.allocator = program.allocator;
  status_.from_first_allocation = threads == Threads::kParked;
  RETURN_IF_ERROR(seccomp_.RefuseStrictMode());
  RETURN_IF_ERROR(patcher_.Verify({}));
  const agent::Settings settings = SettingsFor(process_, program, patcher_.plan(), options_);
  ASSIGN_OR_RETURN(const Anchor anchor, patcher_.Disarm());
  // A forked child has its parent's agent, with this flag cleared.
  if (anchor.agent != 0 && patcher_.memory().Read<uint8_t>(anchor.agent + PROFD_HEAP_ALIVE) == 1) {
    absl::StatusOr<AgentMemory> agent = AgentMemory::Open(process_, anchor.agent);
    if (absl::IsAlreadyExists(agent.status())) return agent.status();
    if (agent.ok()) {
      agent_ = *std::move(agent);
      return TakeOver(settings);
    }
  }
  return Bootstrap(program, slack, settings, threads);
}

// The target makes no system call for this, so its seccomp filter does not matter.
absl::Status Attachment::TakeOver(const agent::Settings& settings) {
  agent_->TurnOff();
  agent_->Clear();
  RETURN_IF_ERROR(patcher_.PlaceHooks());
  status_.since = Now();
  StartReading(agent_->shared().tallies);
  agent_->TurnOn(settings, RingBytes(options_));
  return {};
}

absl::Status Attachment::Bootstrap(const LoadedProgram& program, const Slack& slack,
                                   const agent::Settings& settings, Threads threads) {
  if (SoftLimit(process_, "Max file size") < agent::kAgentSize) {
    return Refusal(
        "the process's limit on file size would kill it for making the agent's memory",
        "Raise it to " + FormatSize(agent::kAgentSize + (1 << 20)) + " with `prlimit --fsize`");
  }
  ASSIGN_OR_RETURN(const ProcStatus process_status, process_.Status());
  ScriptRequest request{.agent = ChooseAgentAddress(process_, program.maps),
                        .inner_pid = process_status.inner_id,
                        .image = ConfiguredImage(settings)};
  if (threads == Threads::kParked) {
    // With profd's own file, nothing is lost however soon the program ends.
    ASSIGN_OR_RETURN(agent_, AgentMemory::Create(settings));
    request.path = PathForTarget(process_, agent_->fd());
    if (request.path.empty()) agent_.reset();
  }
  if (!agent_ && !CanOpenMappings(process_, program.maps)) {
    // Out of the way of the low numbers, and yet within a process's first table.
    request.kept_descriptor = SoftLimit(process_, "Max open files") > 64 ? 56 : 3;
  }
  ASSIGN_OR_RETURN(const BootstrapScript script, PlanScript(request, slack));
  RETURN_IF_ERROR(patcher_.Verify(script.edits));
  // A program that has just been loaded has made the same kinds of calls for its libraries.
  RETURN_IF_ERROR(seccomp_.Verify(process_, AllSystemCalls(script), patcher_.plan().bootstrap.start,
                                  options_.allow_seccomp || agent_.has_value()));

  RETURN_IF_ERROR(patcher_.PlaceHooks());
  RETURN_IF_ERROR(patcher_.LoadScript(script, request.agent, RingBytes(options_)));
  if (seccomp_.IsOutdated(process_)) return StillLoading();
  status_.since = Now();
  if (agent_) StartReading({});
  awaited_ = request.agent;
  return patcher_.Arm();
}

absl::Status Attachment::Poll() {
  if (awaited_ == 0) return {};
  const absl::StatusOr<Anchor> anchor = patcher_.ReadAnchor();
  if (!anchor.ok()) return anchor.status();
  if (anchor->agent == awaited_) return Connect(std::exchange(awaited_, 0));
  if (anchor->claim == Anchor::kFinished) {
    // The agent's address may have been read just too early.
    ASSIGN_OR_RETURN(const Anchor settled, patcher_.ReadAnchor());
    if (settled.agent == awaited_) return Poll();
    // After vfork, a child shares the anchor.
    const bool ran_in_child = settled.last_call == SYS_getpid && settled.result > 0;
    return ran_in_child ? patcher_.Arm() : BootstrapFailure(settled);
  }
  // A filter that libc installs starts the agent first. This is for one that bypasses libc.
  const MonoTime now = Now();
  if (now < next_seccomp_check_ || anchor->claim != Anchor::kIdle) return {};
  const bool outdated = seccomp_.IsOutdated(process_);
  next_seccomp_check_ = Now() + 100 * (Now() - now);
  if (!outdated) return {};
  ASSIGN_OR_RETURN(const Anchor disarmed, patcher_.Disarm());
  return disarmed.agent == awaited_ ? Poll() : StillLoading();
}

absl::Status Attachment::Connect(VirtualAddress address) {
  if (agent_) return {};
  ASSIGN_OR_RETURN(agent_, AgentMemory::Open(process_, address));
  StartReading({});
  return {};
}

void Attachment::StartReading(const agent::Tallies& baseline) {
  reader_.emplace(process_, *agent_, patcher_.plan().hooks, options_.interval, status_.since,
                  baseline);
  has_reader_ = true;
}

void Attachment::Drain(MonoTime until, HeapSink& sink) {
  if (has_reader_) reader_->Drain(until, sink);
}

void Attachment::Unhook() {
  if (const VirtualAddress awaited = std::exchange(awaited_, 0)) {
    const absl::StatusOr<Anchor> anchor = patcher_.Disarm();
    if (anchor.ok() && anchor->agent == awaited) Connect(awaited).IgnoreError();
  }
  if (agent_) agent_->TurnOff();
  patcher_.Restore();
}

std::vector<VirtualAddress> Attachment::Finish(bool is_gone, HeapSink& sink) {
  if (!has_reader_) return {};
  reader_->DrainAll(is_gone ? Duration() : std::chrono::milliseconds(100), sink);
  return reader_->LiveBlocks();
}

HeapStatus Attachment::status() const {
  HeapStatus status = status_;
  if (!has_reader_) return status;
  status.counters = reader_->counters();
  status.allocator_called = agent_->shared().tallies.allocator_called != 0;
  if (status.allocator_called) status.phase = HeapStatus::Phase::kTracking;
  return status;
}

}  // namespace profd
