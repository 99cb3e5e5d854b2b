// The code that profd places in targets, as built.
#pragma once

#include <cstdint>
#include <span>

extern "C" const uint8_t profd_heap_agent_start[], profd_heap_agent_end[];

namespace profd::agent {

// Starts with an ImageHeader.
inline std::span<const uint8_t> AgentImage() {
  return {profd_heap_agent_start, profd_heap_agent_end};
}

}  // namespace profd::agent
