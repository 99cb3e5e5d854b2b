#include "collector/heap/program/slack.h"

#include <algorithm>

namespace profd {
namespace {

bool IsSlack(const LoadedProgram& program, const LoadedModule& module, AddressRange range) {
  const AddressRange page{PageDown(range.start), PageUp(range.end)};
  const auto segments_in_page = std::ranges::count_if(
      module.segments(), [&](const auto& segment) { return segment.range.Overlaps(page); });
  const auto mapping = std::ranges::find_if(
      program.maps, [&](const MapsEntry& entry) { return entry.range.Contains(range.start); });
  return !range.empty() && segments_in_page <= 1 && mapping != program.maps.end() &&
         mapping->readable && mapping->executable;
}

}  // namespace

std::vector<SlackPiece> FindSlack(const LoadedProgram& program) {
  std::vector<SlackPiece> slack;
  for (const std::unique_ptr<LoadedModule>& module : program.modules) {
    for (const LoadedModule::Segment& segment : module->segments()) {
      if (!segment.executable) continue;
      // Debuggers read the vDSO's section headers from memory. Only zeros follow them.
      const bool is_vdso = module.get() == program.vdso;
      const VirtualAddress start = segment.range.start;
      const VirtualAddress end =
          std::max(segment.range.end, is_vdso ? start + module->HeadersEnd() : 0);
      for (const AddressRange range : {AddressRange{PageDown(start), start}, {end, PageUp(end)}}) {
        if (!IsSlack(program, *module, range)) continue;
        slack.push_back({range.start, is_vdso ? std::vector<uint8_t>(range.size())
                                              : module->OriginalBytes(range)});
      }
    }
  }
  return slack;
}

}  // namespace profd
