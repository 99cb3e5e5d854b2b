// The code that profd places in targets, as built.
#pragma once

#include <cstdint>
#include <span>

extern "C" const uint8_t profd_heap_agent_start[], profd_heap_agent_end[];
extern "C" const uint8_t profd_heap_bootstrap_start[], profd_heap_bootstrap_end[];
extern "C" const uint8_t profd_heap_gate_start[], profd_heap_gate_end[];

namespace profd::agent {

// Starts with an ImageHeader.
inline std::span<const uint8_t> AgentImage() {
  return {profd_heap_agent_start, profd_heap_agent_end};
}

// Starts with its entry point, and ends with room for the Anchor's address.
inline std::span<const uint8_t> BootstrapImage() {
  return {profd_heap_bootstrap_start, profd_heap_bootstrap_end};
}

// A shared library.
inline std::span<const uint8_t> GateLibrary() {
  return {profd_heap_gate_start, profd_heap_gate_end};
}

}  // namespace profd::agent
