#include "engine/attacher.h"

#include <absl/strings/str_cat.h>

#include "base/status.h"
#include "collector/perf/refusal.h"
#include "engine/query/status_report.h"
#include "engine/tracking/process_tree.h"

namespace profd {
namespace {

// For a user who reaches only their own.
constexpr int kMaxTargetsPerUser = 1024;
constexpr size_t kMaxAttached = 8192;

absl::Status CheckIsProgram(const Process& process) {
  if (process.HasExited()) return TargetRefusal(process, ESRCH);
  const absl::StatusOr<ProcStatus> status = process.Status();
  if (!status.ok() || status->has_user_code()) return status.status();
  return absl::FailedPreconditionError(absl::StrCat(
      "process ", process.pid(), " has no user-mode code: it is a kernel thread, or is exiting"));
}

absl::Status CheckFollowsAsAsked(const TargetFacts& known, bool follow_children) {
  if (known.follows_children == follow_children) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "process ", known.pid, " is already sampled ", follow_children ? "without" : "with",
      " its descendants. To change that, first run `profctl detach ", known.root_pid, "`"));
}

}  // namespace

absl::Status Attacher::CheckMayAttach(const Process& process, const Caller& caller) {
  if (!caller.restricted()) return {};
  Target* known = targets_.Find(process.pid());
  if (!caller.Reaches(known != nullptr ? known->CheckOwner() : host_.OwnerOf(process))) {
    return NotYours(process.pid());
  }
  int theirs = 0;
  for (const pid_t root : roots_) {
    Target* target = targets_.Find(root);
    theirs += target != nullptr && caller.Reaches(target->CheckOwner());
  }
  if (theirs < kMaxTargetsPerUser) return {};
  return absl::ResourceExhaustedError(absl::StrCat(
      theirs, " of your processes are attached. Detach one with `profctl detach PID`"));
}

absl::StatusOr<v1::AttachResponse> Attacher::Attach(const v1::AttachRequest& request,
                                                    AttachMode mode, const Caller& caller) {
  cpu_.FollowCpus();
  const pid_t id = request.pid();
  const absl::StatusOr<std::shared_ptr<const Process>> opened = host_.Open(id);
  if (!opened.ok()) return caller.restricted() ? NotYours(id) : opened.status();
  const Process& process = **opened;
  const pid_t pid = process.pid();
  RETURN_IF_ERROR(CheckMayAttach(process, caller));
  const bool follow_children = cpu_.config().follow_children && !request.no_children();
  v1::AttachResponse response;
  if (Target* known = targets_.Find(pid)) {
    if (mode == AttachMode::kPicked) {
      RETURN_IF_ERROR(CheckFollowsAsAsked(known->facts(), follow_children));
      known->facts().is_picked = true;
    }
    *response.mutable_target() = DescribeTarget(known->facts());
    response.set_already_attached(true);
    return response;
  }
  RETURN_IF_ERROR(CheckIsProgram(process));
  if (roots_.size() >= std::min(kMaxAttached, targets_.quotas().limit(Resource::kProcesses).all)) {
    return absl::ResourceExhaustedError(absl::StrCat(
        roots_.size(),
        " processes are attached, which is the limit. Detach one with `profctl detach PID`",
        roots_.size() < kMaxAttached ? ", or raise profd's `ulimit -n`" : ""));
  }
  // The events come first, so that nothing is mapped unseen after /proc has been read.
  const bool held = mode == AttachMode::kLaunched;
  RETURN_IF_ERROR(sampler_.Attach(process, pid, follow_children));
  cpu_.RecordLosses();
  const absl::StatusOr<Target*> target = targets_.Add(*opened, held, follow_children);
  if (!target.ok()) {
    sampler_.Detach({.root = pid});
    return target.status();
  }
  roots_.insert(pid);
  *response.mutable_target() = DescribeTarget((*target)->facts());
  if (follow_children && !held) {
    response.set_descendants(AttachDescendants(pid, targets_, sampler_, caller));
    if (const Target* root = targets_.Find(pid))
      *response.mutable_target() = DescribeTarget(root->facts());
  }
  last_attach_ = host_.clock().Now();
  return response;
}

absl::Status Attacher::Detach(pid_t pid) {
  if (!targets_.Members(pid).empty()) {
    DetachFamily(pid);
    return absl::OkStatus();
  }
  const Target* child = targets_.Find(pid);
  if (child == nullptr) {
    return absl::NotFoundError(absl::StrCat(
        "process ", pid, " is not being sampled. `profctl status` lists those that are"));
  }
  const pid_t root = child->facts().root_pid;
  return absl::FailedPreconditionError(absl::StrCat("process ", pid, " is sampled as a child of ",
                                                    root, ". Run `profctl detach ", root, "`"));
}

void Attacher::DetachAll() {
  for (const ProcessFamily& family : targets_.OpenFamilies()) DetachFamily(family.root);
}

void Attacher::DetachFamily(pid_t root) {
  roots_.erase(root);
  // A member may fork just before it is let go, so this repeats until no new one turns up.
  std::vector<pid_t> released;
  for (std::vector<pid_t> members; (members = targets_.Members(root)) != released;
       released = members) {
    for (const ProcessFamily& family : targets_.OpenFamilies()) {
      if (family.root == root) sampler_.Detach(family);
    }
    targets_.Drain(host_.clock().Now());
  }
  const MonoTime now = host_.clock().Now();
  for (const pid_t pid : released) targets_.End(pid, TargetFacts::State::kDetached, now);
  cpu_.RecordLosses();
  targets_.FinishBatch(now);
}

void Attacher::DetachEnded() {
  absl::erase_if(roots_, [&](pid_t root) {
    if (targets_.Find(root) != nullptr || !targets_.Members(root).empty()) return false;
    sampler_.Detach({.root = root});
    return true;
  });
}

}  // namespace profd
