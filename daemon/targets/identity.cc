#include "daemon/targets/identity.h"

#include "base/text.h"

namespace profd {
namespace {

std::shared_ptr<const Series> MakeSeries(SeriesKey key, pid_t pid, const std::string& name,
                                         const Cgroup& cgroup) {
  const std::string unit = ValidUtf8(cgroup.Unit());
  const std::string service =
      unit.ends_with(".service") ? unit.substr(0, unit.rfind('.')) : ValidUtf8(name);
  return std::make_shared<const Series>(
      Series{key, pid, cgroup, service, unit, ValidUtf8(cgroup.Container())});
}

}  // namespace

Identity::Identity(ProcessKey key, const ProcDir& dir)
    : series_(MakeSeries(SeriesKey{key}, dir.pid(), dir.ThreadName(dir.pid()), Cgroup::Of(dir))) {
  ReadOwner(&dir);
}

void Identity::ReadOwner(const ProcDir* dir) {
  owner_ = dir != nullptr ? OwnerOf(*dir) : std::nullopt;
  reading_ = std::make_shared<Reading>(Reading{Now()});
}

Identity Identity::AfterExec(ProcessKey key, pid_t pid, const std::string& name,
                             const ProcDir* dir) const {
  Identity next = *this;
  next.ReadOwner(dir);
  const Cgroup cgroup = dir != nullptr ? Cgroup::Of(*dir) : Cgroup();
  if (!cgroup.path.empty() && cgroup.path != series_->cgroup.path) {
    next.series_ = MakeSeries(SeriesKey{key}, pid, name, cgroup);
  } else if (pid == series_->pid) {
    next.series_ = MakeSeries(series_->key, pid, name, series_->cgroup);
  }
  return next;
}

void Identity::NoteReplacement(MonoTime time) { reading_->was_too_late |= time < reading_->time; }

std::optional<Owner> Identity::CheckOwner(const ProcDir* dir) {
  if (owner_ && dir != nullptr && OwnerOf(*dir) != owner_) {
    // One that is exiting has no memory, and its files then belong to root.
    if (dir->Status().value_or(ProcStatus()).has_memory) owner_.reset();
  }
  return reading_->was_too_late ? std::nullopt : owner_;
}

}  // namespace profd
