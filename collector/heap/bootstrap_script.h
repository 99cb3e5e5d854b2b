#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "agent/heap/layout.h"
#include "base/status.h"
#include "collector/heap/slack.h"

namespace profd {

inline constexpr char kAgentFileName[] = "profd-heap";

struct ScriptRequest {
  // Where to map the agent.
  VirtualAddress agent = 0;
  // As the target sees it. A forked child finds another, and maps nothing.
  pid_t inner_pid = 0;
  // If set, the target opens this file, which holds the image. Otherwise it makes a memfd.
  std::string path;
  std::vector<uint8_t> image;
  // If set, the target keeps a descriptor of at least this number, for a profd that cannot reach
  // the memfd through its mapping.
  std::optional<int> kept_descriptor;
};

// The system calls with which a target maps the agent, and the data that they refer to.
struct BootstrapScript {
  VirtualAddress address = 0;
  std::vector<agent::ScriptStep> steps;
  std::vector<Edit> edits;
};

absl::StatusOr<BootstrapScript> PlanScript(const ScriptRequest& request, Slack slack);

// Every call that a hooked process can come to make: the script's, and two more.
std::vector<agent::ScriptStep> AllSystemCalls(const BootstrapScript& script);

// Of one of those.
std::string AgentCallName(uint32_t number);

}  // namespace profd
