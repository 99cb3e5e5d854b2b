#pragma once

#include <memory>
#include <string>
#include <vector>

#include "collector/proc/proc_dir.h"
#include "daemon/options.h"

namespace re2 {
class RE2;
}

namespace profd {

absl::Status CheckNamePattern(const std::string& pattern);

// Decides whether a process is one that --name, --cgroup, --unit or --all asks for.
class Selector {
 public:
  // Its patterns have passed CheckNamePattern.
  explicit Selector(SelectorOptions options = {});

  bool Matches(const ProcDir& process) const;

  const SelectorOptions& options() const { return options_; }
  // As flags: "--name=a --all".
  std::string ToString() const;

 private:
  bool MatchesName(const ProcDir& process) const;

  SelectorOptions options_;
  std::vector<std::shared_ptr<const re2::RE2>> patterns_;
};

}  // namespace profd
