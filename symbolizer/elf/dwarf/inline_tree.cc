#include "symbolizer/elf/dwarf/inline_tree.h"

namespace profd {
namespace {

constexpr size_t kMaxDepth = 256;

bool IsBlock(int tag) {
  return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

}  // namespace

std::optional<InlineTree> InlineTree::Read(DieReader& reader, Dwarf_Die function) {
  std::optional<DieCursor> cursor = reader.Below(function);
  if (!cursor) return std::nullopt;
  std::vector<std::vector<RangeMap<Call>::Entry>> levels;
  // The function and the calls around the cursor, with their depths among all DIEs.
  std::vector<std::pair<void*, size_t>> open = {{function.addr, 0}};
  std::vector<AddressRange> ranges;
  for (bool descend = true; cursor->Next(descend);) {
    while (open.back().second >= cursor->depth()) open.pop_back();
    const bool is_call = cursor->tag() == DW_TAG_inlined_subroutine;
    descend = is_call || IsBlock(cursor->tag());
    if (!is_call) continue;
    Dwarf_Die& call = cursor->die();
    ranges.clear();
    if (!reader.AppendRanges(call, ranges)) return std::nullopt;
    if (open.size() > kMaxDepth) return std::nullopt;
    if (levels.size() < open.size()) levels.emplace_back();
    for (const AddressRange range : ranges) {
      levels[open.size() - 1].push_back({range, {call.addr, open.back().first}});
    }
    open.emplace_back(call.addr, cursor->depth());
  }
  if (cursor->failed()) return std::nullopt;
  InlineTree tree;
  tree.function_ = function;
  for (const auto& level : levels) tree.levels_.emplace_back(level);
  return tree;
}

std::vector<Dwarf_Die> InlineTree::CallsAt(uint64_t address) const {
  std::vector<Dwarf_Die> calls;
  for (const RangeMap<Call>& level : levels_) {
    const auto* entry = level.Find(address);
    const void* caller = calls.empty() ? function_.addr : calls.back().addr;
    if (entry == nullptr || entry->value.caller != caller) break;
    calls.push_back({entry->value.die, function_.cu});
  }
  return calls;
}

}  // namespace profd
