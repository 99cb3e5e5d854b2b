#include "daemon/service/selector.h"

#include <absl/strings/str_join.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/text.h"
#include "collector/proc/cgroup.h"

namespace profd {
namespace {

// The kernel cuts a process's name to this many bytes.
constexpr size_t kLongestName = 15;

}  // namespace

absl::Status CheckNamePattern(const std::string& pattern) {
  if (pattern.empty())
    return absl::InvalidArgumentError("the pattern is empty. For all, use --all");
  const RE2 compiled(pattern, RE2::Quiet);
  if (compiled.ok()) return absl::OkStatus();
  return absl::InvalidArgumentError("'" + pattern + "' is not a regular expression (" +
                                    compiled.error() +
                                    "). Write one as in '^redis' or 'node|java'");
}

Selector::Selector(SelectorOptions options) : options_(std::move(options)) {
  for (const std::string& name : options_.names) {
    patterns_.push_back(std::make_shared<const RE2>(name, RE2::Quiet));
  }
}

bool Selector::MatchesName(const ProcDir& process) const {
  const auto matches = [&](const std::string& name) {
    return std::ranges::any_of(patterns_,
                               [&](const auto& it) { return RE2::PartialMatch(name, *it); });
  };
  const std::string name = process.ThreadName(process.pid());
  if (matches(name)) return true;
  if (name.size() < kLongestName) return false;
  const std::string command = process.CommandLine();
  const std::string program(BaseName(command.substr(0, command.find(' '))));
  return program.starts_with(name) && matches(program);
}

bool Selector::Matches(const ProcDir& process) const {
  if (options_.all || (!patterns_.empty() && MatchesName(process))) return true;
  if (options_.cgroups.empty() && options_.units.empty()) return false;
  const Cgroup cgroup = Cgroup::Of(process);
  return std::ranges::any_of(options_.cgroups,
                             [&](const auto& it) { return cgroup.IsWithin(it); }) ||
         std::ranges::any_of(options_.units, [&](const auto& it) { return cgroup.IsInUnit(it); });
}

std::string Selector::ToString() const {
  std::vector<std::string> flags;
  const auto add = [&](const char* flag, const std::vector<std::string>& values) {
    for (const std::string& value : values) flags.push_back(flag + value);
  };
  add("--name=", options_.names);
  add("--unit=", options_.units);
  add("--cgroup=", options_.cgroups);
  if (options_.all) flags.emplace_back("--all");
  return absl::StrJoin(flags, " ");
}

}  // namespace profd
