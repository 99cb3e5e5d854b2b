#include "engine/tracking/identity.h"

#include "base/text.h"

namespace profd {
namespace {

std::shared_ptr<const ProcessGroup> MakeGroup(GroupKey key, pid_t pid, const std::string& name,
                                              const Cgroup& cgroup) {
  const std::string unit = ValidUtf8(cgroup.Unit());
  const std::string service =
      unit.ends_with(".service") ? unit.substr(0, unit.rfind('.')) : ValidUtf8(name);
  return std::make_shared<const ProcessGroup>(
      ProcessGroup{key, pid, cgroup, service, unit, ValidUtf8(cgroup.Container())});
}

}  // namespace

Identity::Identity(const Host& host, ProcessKey key, const Process& process)
    : host_(&host),
      group_(MakeGroup(static_cast<GroupKey>(key), process.pid(), process.ThreadName(process.pid()),
                       host.CgroupOf(process))) {
  ReadOwner(&process);
}

void Identity::ReadOwner(const Process* process) {
  owner_ = process != nullptr ? host_->OwnerOf(*process) : std::nullopt;
  reading_ = std::make_shared<Reading>(Reading{host_->clock().Now()});
}

Identity Identity::AfterExec(ProcessKey key, pid_t pid, const std::string& name,
                             const Process* process) const {
  Identity next = *this;
  next.ReadOwner(process);
  const Cgroup cgroup = process != nullptr ? host_->CgroupOf(*process) : Cgroup();
  if (!cgroup.path.empty() && cgroup.path != group_->cgroup.path) {
    next.group_ = MakeGroup(static_cast<GroupKey>(key), pid, name, cgroup);
  } else if (pid == group_->pid) {
    next.group_ = MakeGroup(group_->key, pid, name, group_->cgroup);
  }
  return next;
}

void Identity::NoteReplacement(MonoTime time) { reading_->was_too_late |= time < reading_->time; }

std::optional<Owner> Identity::CheckOwner(const Process* process) {
  if (owner_ && process != nullptr && host_->OwnerOf(*process) != owner_) {
    // One that is exiting has no memory, and its files then belong to root.
    if (process->Status().value_or(ProcStatus()).has_memory) owner_.reset();
  }
  return reading_->was_too_late ? std::nullopt : owner_;
}

}  // namespace profd
