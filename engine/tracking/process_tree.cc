#include "engine/tracking/process_tree.h"

#include <absl/strings/str_cat.h>

#include <deque>

#include "base/units.h"

namespace profd {
namespace {

// The kernel's list can skip a child while another exits.
constexpr int kMaxListings = 4;

class TreeWalk {
 public:
  TreeWalk(pid_t root, TargetTable& targets, Sampler& sampler, const Caller& caller)
      : root_(root), targets_(targets), sampler_(sampler), caller_(caller), parents_{root} {}

  uint32_t Run() {
    for (; !parents_.empty(); parents_.pop_front()) {
      for (int listing = 0; listing < kMaxListings && VisitChildren(parents_.front());) ++listing;
    }
    if (access("/proc/thread-self/children", F_OK) != 0) {
      Advise(
          "This leaves out any children from before the attach, since the kernel lacks "
          "CONFIG_PROC_CHILDREN. Give their ids too.");
    }
    if (left_out_ > 0) {
      Advise(absl::StrCat("This leaves out ", CountOf(left_out_, "descendant"), " of process ",
                          root_, ", and any children of theirs: ", first_refusal_.message(), "."));
    }
    return attached_;
  }

 private:
  // Returns whether there were any new ones.
  bool VisitChildren(pid_t parent_pid) {
    Target* parent = targets_.Find(parent_pid);
    if (parent == nullptr || parent->OpenProcess() == nullptr) return false;
    bool found = false;
    for (const pid_t pid : parent->OpenProcess()->Children()) {
      if (pid == getpid() || !seen_.insert(pid).second) continue;
      found = true;
      // This tells of the forks since the parent's attach, and keeps the rings from filling.
      targets_.Drain(targets_.host().clock().Now());
      parent = targets_.Find(parent_pid);
      // A parent that has exited still has its orphans sampled.
      if (parent == nullptr) parent = targets_.Find(root_);
      if (parent == nullptr) return false;
      Visit(pid, *parent);
    }
    return found;
  }

  void Visit(pid_t pid, const Target& parent) {
    const std::shared_ptr<const Process> process = targets_.host().OpenIfProcess(pid);
    if (!process || !HasUserCode(*process)) return;
    if (const Target* known = targets_.Find(pid)) {
      if (known->facts().root_pid == pid) return LinkFamily(known->facts(), parent);
      if (known->facts().root_pid != root_) return;
      sampler_.Include(pid);
      return parents_.push_back(pid);
    }
    const absl::Status status = Attach(process, parent);
    if (status.ok()) {
      ++attached_;
      parents_.push_back(pid);
    } else if (HasUserCode(*process)) {
      ++left_out_;
      first_refusal_.Update(status);
    }
  }

  void LinkFamily(const TargetFacts& root, const Target& parent) {
    const pid_t pid = root.pid;
    if (!root.follows_children) {
      Advise(absl::StrCat(
          "This leaves out the descendants of process ", pid,
          ", which was attached with --no-children. For those too, run `profctl detach ", pid,
          "` and `profctl attach ", pid, "`."));
    }
    targets_.ForEach([&](Target& member) {
      const TargetFacts& facts = member.facts();
      if ((facts.ancestors.empty() ? facts.pid : facts.ancestors.back()) == pid) {
        member.AddAncestor(parent.facts());
      }
    });
  }

  void Advise(std::string sentence) {
    if (Target* root = targets_.Find(root_)) root->facts().Advise(std::move(sentence));
  }

  static bool HasUserCode(const Process& process) {
    const absl::StatusOr<ProcStatus> status = process.Status();
    return status.ok() && status->has_user_code();
  }

  absl::Status Attach(const std::shared_ptr<const Process>& process, const Target& parent) {
    if (caller_.restricted() && !caller_.Reaches(targets_.host().OwnerOf(*process)))
      return NotYours(process->pid());
    if (!parent.quota()->HasRoom(Resource::kProcesses)) {
      parent.quota()->Note(Excess::kProcesses);
      return absl::ResourceExhaustedError("there are too many processes");
    }
    RETURN_IF_ERROR(sampler_.Attach(*process, root_, /*follow_children=*/true));
    absl::Status status = targets_.AddOldChild(process, parent).status();
    if (!status.ok()) sampler_.Release(process->pid());
    return status;
  }

  const pid_t root_;
  TargetTable& targets_;
  Sampler& sampler_;
  const Caller& caller_;
  std::deque<pid_t> parents_;
  absl::flat_hash_set<pid_t> seen_;
  uint32_t attached_ = 0;
  uint64_t left_out_ = 0;
  absl::Status first_refusal_;
};

}  // namespace

uint32_t AttachDescendants(pid_t root, TargetTable& targets, Sampler& sampler,
                           const Caller& caller) {
  return TreeWalk(root, targets, sampler, caller).Run();
}

}  // namespace profd
