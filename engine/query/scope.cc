#include "engine/query/scope.h"

#include <algorithm>

#include "profile/near_matches.h"

namespace profd {
namespace {

template <typename List, typename Value>
bool Allows(const List& wanted, const Value& value) {
  return wanted.empty() || std::ranges::find(wanted, value) != wanted.end();
}

bool IsUnit(const std::string& wanted, const std::string& unit) {
  return wanted == unit || wanted + ".service" == unit;
}

// People paste whole ids as well as short ones.
bool IsContainer(const std::string& wanted, const std::string& container) {
  return wanted == container || (container.size() == 12 && wanted.starts_with(container));
}

// Fails for the first of `wanted` that no target has.
template <typename Is>
absl::Status CheckLabels(const char* what,
                         const google::protobuf::RepeatedPtrField<std::string>& wanted,
                         std::string ProcessGroup::* label, const std::vector<TargetFacts>& targets,
                         Is is) {
  for (const std::string& name : wanted) {
    const auto has_it = [&](const TargetFacts& it) { return is(name, *it.group.*label); };
    if (!name.empty() && std::ranges::any_of(targets, has_it)) continue;
    std::vector<std::string> known;
    for (const TargetFacts& target : targets) {
      if (!(*target.group.*label).empty()) known.push_back(*target.group.*label);
    }
    return absl::NotFoundError(
        std::string("no target has the ") + what + " " + Quoted(name) + ". " +
        (known.empty() ? "`profctl status` lists the targets" : Suggestion(name, known)));
  }
  return {};
}

absl::Status CheckKnown(const v1::Selection& selection, const std::vector<TargetFacts>& targets) {
  RETURN_IF_ERROR(CheckLabels("service", selection.services(), &ProcessGroup::service, targets,
                              std::equal_to()));
  RETURN_IF_ERROR(CheckLabels("unit", selection.units(), &ProcessGroup::unit, targets, IsUnit));
  RETURN_IF_ERROR(CheckLabels("container", selection.containers(), &ProcessGroup::container,
                              targets, IsContainer));
  for (const pid_t group : selection.series()) {
    if (std::ranges::any_of(targets, [&](const auto& it) { return it.group->pid == group; })) {
      continue;
    }
    return absl::NotFoundError("there is no target " + std::to_string(group) +
                               ". `profctl status` lists them");
  }
  return {};
}

}  // namespace

Scope::Scope(const Caller& caller, const v1::FetchRequest& request)
    : caller_(caller),
      selection_(request.targets()),
      pids_(request.filter().pids().begin(), request.filter().pids().end()),
      no_children_(request.filter().no_children()) {}

bool Scope::Reaches(Target& target) const {
  return !caller_.restricted() || caller_.Reaches(target.CheckOwner());
}

bool Scope::Selects(const TargetFacts& target) const {
  const ProcessGroup& group = *target.group;
  const auto matches = [](const auto& wanted, const std::string& label, auto is) {
    return wanted.empty() ||
           std::ranges::any_of(wanted, [&](const std::string& it) { return is(it, label); });
  };
  return Allows(selection_.series(), group.pid) && Allows(selection_.services(), group.service) &&
         matches(selection_.units(), group.unit, IsUnit) &&
         matches(selection_.containers(), group.container, IsContainer);
}

bool Scope::Picks(const TargetFacts& target) const {
  const auto is_asked_for = [&](pid_t pid) { return Allows(pids_, pid); };
  return Selects(target) &&
         (is_asked_for(target.pid) ||
          (!no_children_ && std::ranges::any_of(target.ancestors, is_asked_for)));
}

absl::StatusOr<std::vector<TargetFacts>> Scope::PickFrom(TargetTable& targets) const {
  std::vector<TargetFacts> reached;
  targets.ForEach([&](Target& target) {
    if (Reaches(target)) reached.push_back(target.facts());
  });
  if (caller_.restricted()) {
    for (const pid_t pid : pids_) {
      if (std::ranges::count(reached, pid, &TargetFacts::pid) == 0) return NotYours(pid);
    }
    if (reached.empty()) {
      return Denied(
          "no permission: none of this daemon's targets is yours. `profctl attach PID` adds one "
          "that is");
    }
  }
  RETURN_IF_ERROR(CheckKnown(selection_, reached));
  if (selection_.ByteSizeLong() > 0 &&
      std::ranges::none_of(reached, [&](const TargetFacts& it) { return Selects(it); })) {
    return absl::NotFoundError(
        "no one target has all of the service, unit and container that you gave. Leave one out");
  }
  std::erase_if(reached, [&](const TargetFacts& it) { return !Picks(it); });
  return reached;
}

}  // namespace profd
