#pragma once

#include <vector>

#include "engine/caller.h"
#include "engine/tracking/target_table.h"
#include "proto/service.pb.h"

namespace profd {

// The targets that a call is about.
class Scope {
 public:
  explicit Scope(const Caller& caller = {}, const v1::FetchRequest& request = {});

  const Caller& caller() const { return caller_; }
  // Whether the request picks targets at all.
  bool picks() const { return !pids_.empty() || selection_.ByteSizeLong() > 0; }
  const std::vector<pid_t>& pids() const { return pids_; }

  // Whether the caller may know of it. On the ingest thread.
  bool Reaches(Target& target) const;
  // Whether the request's Selection takes it, and whether its pids do as well.
  bool Selects(const TargetFacts& target) const;
  bool Picks(const TargetFacts& target) const;

  // Both of those, and Reaches too.
  bool Takes(Target& target) const { return Picks(target.facts()) && Reaches(target); }

  // Of all that the caller reaches, those that the request picks. PERMISSION_DENIED or NOT_FOUND if
  // it asks for others.
  absl::StatusOr<std::vector<TargetFacts>> PickFrom(TargetTable& targets) const;

 private:
  Caller caller_;
  v1::Selection selection_;
  std::vector<pid_t> pids_;
  bool no_children_;
};

}  // namespace profd
