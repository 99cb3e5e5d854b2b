#include "collector/heap/program/process_limits.h"

#include <algorithm>

#include "base/io/file.h"
#include "base/proc_text.h"
#include "base/units.h"
#include "collector/heap/refusal.h"

namespace profd {
namespace {

uint64_t ReadStatus(const ProcDir& process, const std::string& key) {
  return StatusNumber(ReadFileAt(process.fd(), process.LivePath("status")).value_or(""), key);
}

uint64_t NumberOrEndless(const char* text) {
  char* end = nullptr;
  const uint64_t number = std::strtoull(text, &end, 10);
  return end == text ? UINT64_MAX : number;
}

uint64_t SoftLimit(const ProcDir& process, const std::string& name) {
  const std::string limits = ReadFileAt(process.fd(), "limits").value_or("");
  const size_t line = limits.find(name);
  return line == std::string::npos ? UINT64_MAX : NumberOrEndless(&limits[line + name.size()]);
}

bool LeavesRoom(uint64_t limit, uint64_t used, uint64_t wanted) {
  return wanted == 0 || limit >= used + 4 * wanted;
}

}  // namespace

uint64_t ReadStatField(const ProcDir& process, StatField field, pid_t tid) {
  const std::string path =
      tid != 0 ? "task/" + std::to_string(tid) + "/stat" : process.LivePath("stat");
  const std::string stat = ReadFileAt(process.fd(), path).value_or("");
  size_t at = stat.rfind(')');
  for (int before = 2; before < static_cast<int>(field) && at != std::string::npos; ++before) {
    at = stat.find(' ', at + 1);
  }
  return at == std::string::npos ? 0 : std::strtoull(&stat[at], nullptr, 10);
}

FreeSpace FreeSpaceOf(const ProcDir& process, const std::vector<MapsEntry>& maps,
                      uint64_t break_growth) {
  const VirtualAddress start = ReadStatField(process, StatField::kStartOfBreak);
  VirtualAddress end = start;
  for (const MapsEntry& entry : maps) end = entry.path == "[heap]" ? entry.range.end : end;
  return {maps, {start, end + break_growth}, SoftLimit(process, "Max stack size")};
}

// Above the first stack pointer lie only the arguments and the environment.
AddressRange MainStackOf(const ProcDir& process, const std::vector<MapsEntry>& maps) {
  constexpr uint64_t kGrowth = 64 << 20;
  const VirtualAddress top = ReadStatField(process, StatField::kStartOfStack);
  const auto stack = std::ranges::find_if(maps, [&](auto& e) { return e.range.Contains(top); });
  if (stack == maps.end() || stack == maps.begin()) return {};
  return {std::max(stack[-1].range.end, stack->range.start - kGrowth), top + 16};
}

absl::Status CheckRoomForAgent(const ProcDir& process, const std::vector<MapsEntry>& maps,
                               uint64_t bytes, uint64_t mappings) {
  if (!LeavesRoom(SoftLimit(process, "Max address space"), ReadStatus(process, "VmSize") << 10,
                  bytes)) {
    return Refusal("the process is too near its limit on address space to spare " +
                       FormatSize(bytes) + " for the agent",
                   "Raise the limit with `prlimit --as`");
  }
  const std::string limit = ReadFile("/proc/sys/vm/max_map_count").value_or("");
  if (!LeavesRoom(NumberOrEndless(limit.c_str()), maps.size(), mappings)) {
    return Refusal("the process is too near its limit on mappings", "Raise vm.max_map_count");
  }
  return {};
}

uint64_t LockedKibibytes(const ProcDir& process) { return ReadStatus(process, "VmLck"); }

}  // namespace profd
