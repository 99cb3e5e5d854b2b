#pragma once

namespace profd {

// The name of the memfd that holds the heap agent, and its path in /proc/PID/maps.
inline constexpr char kAgentFileName[] = "profd-heap";
inline constexpr char kAgentPath[] = "/memfd:profd-heap";

}  // namespace profd
