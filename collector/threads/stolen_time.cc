#include "collector/threads/stolen_time.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <sstream>
#include <string>

#include "base/io/file.h"

namespace profd {

HostTimes HostTimes::Read() { return Parse(ReadFile("/proc/stat").value_or("")); }

HostTimes HostTimes::Parse(std::string_view stat) {
  std::istringstream line{std::string(stat.substr(0, stat.find('\n')))};
  std::string label;
  line >> label;
  std::array<int64_t, 8> ticks{};
  for (int64_t& count : ticks) line >> count;
  const auto [user, nice, system, idle, iowait, irq, softirq, steal] = ticks;
  const Duration tick = Duration(std::chrono::seconds(1)) / sysconf(_SC_CLK_TCK);
  return {.busy = (user + nice + system + irq + softirq) * tick, .stolen = steal * tick};
}

Duration HostTimes::StolenFrom(Duration running, const HostTimes& before) const {
  if (running <= Duration() || stolen <= before.stolen) return {};
  const double share =
      std::chrono::duration<double>(running) / std::max(busy - before.busy, running);
  return std::chrono::duration_cast<Duration>((stolen - before.stolen) * share);
}

}  // namespace profd
