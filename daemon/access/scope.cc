#include "daemon/access/scope.h"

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

absl::Status NoSuchTarget(const v1::Selection& selection, const std::vector<TargetFacts>& targets) {
  const auto suggest = [&](const char* what, const std::string& wanted,
                           std::string Series::* label) {
    std::vector<std::string> known;
    for (const TargetFacts& target : targets) {
      if (!(*target.series.*label).empty()) known.push_back(*target.series.*label);
    }
    return absl::NotFoundError(
        std::string("no target has the ") + what + " " + Quoted(wanted) + ". " +
        (known.empty() ? "`profctl status` lists the targets" : Suggestion(wanted, known)));
  };
  if (!selection.services().empty())
    return suggest("service", selection.services(0), &Series::service);
  if (!selection.units().empty()) return suggest("unit", selection.units(0), &Series::unit);
  if (!selection.containers().empty()) {
    return suggest("container", selection.containers(0), &Series::container);
  }
  return absl::NotFoundError("there is no target " + std::to_string(selection.series(0)) +
                             ". `profctl status` lists them");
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
  const Series& series = *target.series;
  const auto matches = [](const auto& wanted, const std::string& label, auto is) {
    return wanted.empty() ||
           std::ranges::any_of(wanted, [&](const std::string& it) { return is(it, label); });
  };
  return Allows(selection_.series(), series.pid) && Allows(selection_.services(), series.service) &&
         matches(selection_.units(), series.unit, IsUnit) &&
         matches(selection_.containers(), series.container, IsContainer);
}

bool Scope::Picks(const TargetFacts& target) const {
  const auto is_asked_for = [&](pid_t pid) { return Allows(pids_, pid); };
  return Selects(target) &&
         (is_asked_for(target.pid) ||
          (!no_children_ && std::ranges::any_of(target.ancestors, is_asked_for)));
}

absl::StatusOr<std::vector<TargetFacts>> Scope::PickFrom(std::vector<TargetFacts> reached) const {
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
  if (selection_.ByteSizeLong() > 0 &&
      std::ranges::none_of(reached, [&](const TargetFacts& it) { return Selects(it); })) {
    return NoSuchTarget(selection_, reached);
  }
  std::erase_if(reached, [&](const TargetFacts& it) { return !Picks(it); });
  return reached;
}

}  // namespace profd
