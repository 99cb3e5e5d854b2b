#include "collector/heap/slack.h"

#include <algorithm>

#include "collector/heap/x86_64/prologue.h"

namespace profd {

Edit Slack::Gap::Fill(std::vector<uint8_t> bytes) {
  const AddressRange used{range.start, range.start + bytes.size()};
  range.start = used.end;
  return {used.start, std::move(bytes), module->OriginalBytes(used)};
}

Edit Slack::Gap::FillEnd(std::vector<uint8_t> bytes) {
  const AddressRange used{range.end - bytes.size(), range.end};
  range.end = used.start;
  return {used.start, std::move(bytes), module->OriginalBytes(used)};
}

Slack::Slack(const LoadedProgram& program) {
  for (const std::unique_ptr<LoadedModule>& module : program.modules) {
    for (const LoadedModule::Segment& segment : module->segments()) {
      const auto [start, end] = segment.range;
      if (module.get() == program.vdso) {
        // Debuggers read its section headers from memory.
        const VirtualAddress used = std::max(end, start + module->headers_end());
        Add(program, {{used, PageUp(used)}, module.get(), true});
        continue;
      }
      Add(program, {{PageDown(start), start}, module.get(), segment.executable});
      // The loader's first heap is the rest of its own last page.
      if (segment.writable && module.get() == program.loader) continue;
      const bool ends_in_zeros = segment.writable && segment.file_size < segment.range.size();
      Add(program, {{end, PageUp(end)}, module.get(), segment.executable, ends_in_zeros});
    }
  }
}

void Slack::AddFunctionPadding(const LoadedProgram& program) {
  for (const std::unique_ptr<LoadedModule>& module : program.modules) {
    // It has no file, so a later plan would find its padding already used.
    if (module.get() == program.vdso) continue;
    for (const AddressRange function : module->padded_functions()) {
      const AddressRange padding{function.end, (function.end | 15) + 1};
      const std::vector<uint8_t> bytes = module->OriginalBytes({function.start, padding.end});
      // A hooked function may need the filler on either side, and a segment's end is a gap already.
      const auto in_use = [&](const auto& other) {
        return other.range.Overlaps({function.start, padding.end + 1});
      };
      if (std::ranges::none_of(program.entry_points, in_use) &&
          std::ranges::none_of(gaps_, in_use) && DeadPadding(bytes) >= padding.size()) {
        Add(program, {padding, module.get(), true});
      }
    }
  }
}

void Slack::Add(const LoadedProgram& program, Gap gap) {
  const AddressRange page{PageDown(gap.range.start), PageUp(gap.range.end)};
  const auto segments_in_page =
      std::ranges::count_if(gap.module->segments(),
                            [&](const LoadedModule::Segment& s) { return s.range.Overlaps(page); });
  const auto mapping = std::ranges::find_if(
      program.maps, [&](const MapsEntry& entry) { return entry.range.Contains(gap.range.start); });
  if (gap.range.empty() || segments_in_page > 1 || mapping == program.maps.end() ||
      !mapping->readable || (gap.executable && !mapping->executable)) {
    return;
  }
  // The loader makes relocated data read-only later, and may pad that segment with zeros.
  gap.writable &= mapping->writable && gap.range.start == gap.module->segments().back().range.end;
  gaps_.push_back(gap);
}

Slack::Gap* Slack::FindAligned(uint64_t size, bool executable) {
  for (Gap& gap : gaps_) {
    const VirtualAddress start = (gap.range.start + 15) & ~uint64_t{15};
    if ((gap.executable || !executable) && start + size <= gap.range.end) {
      gap.range.start = start;
      return &gap;
    }
  }
  return nullptr;
}

}  // namespace profd
