#include "collector/heap/program/process_limits.h"

#include <algorithm>

#include "base/io/file.h"
#include "base/proc_text.h"
#include "base/units.h"
#include "collector/heap/refusal.h"
#include "collector/threads/thread_files.h"

namespace profd {
namespace {

uint64_t ReadStatus(const ProcDir& process, const std::string& key) {
  return StatusNumber(process.Read(process.LivePath("status")), key);
}

ThreadStat ReadStat(const ProcDir& process) {
  return ThreadStat::Parse(process.Read(process.LivePath("stat"))).value_or(ThreadStat());
}

uint64_t NumberOrEndless(const char* text) {
  char* end = nullptr;
  const uint64_t number = std::strtoull(text, &end, 10);
  return end == text ? UINT64_MAX : number;
}

uint64_t SoftLimit(const ProcDir& process, const std::string& name) {
  const std::string limits = process.Read("limits");
  const size_t line = limits.find(name);
  return line == std::string::npos ? UINT64_MAX : NumberOrEndless(&limits[line + name.size()]);
}

bool LeavesRoom(uint64_t limit, uint64_t used, uint64_t wanted) {
  return wanted == 0 || limit >= used + 4 * wanted;
}

}  // namespace

FreeSpace FreeSpaceOf(const ProcDir& process, const std::vector<MapsEntry>& maps,
                      uint64_t break_growth) {
  const VirtualAddress start = ReadStat(process).break_start;
  VirtualAddress end = start;
  for (const MapsEntry& entry : maps) end = entry.path == "[heap]" ? entry.range.end : end;
  return {maps, {start, end + break_growth}, SoftLimit(process, "Max stack size")};
}

// Above the first stack pointer lie only the arguments and the environment.
AddressRange MainStackOf(const ProcDir& process, const std::vector<MapsEntry>& maps) {
  constexpr uint64_t kGrowth = 64 << 20;
  const VirtualAddress top = ReadStat(process).stack_start;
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
