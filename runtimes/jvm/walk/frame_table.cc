#include "runtimes/jvm/walk/frame_table.h"

namespace profd::jvm {

FrameTable::FrameTable(size_t limit) {
  AddPlace(AddFunction("[Unknown Method]"), 0);
  AddCode({}, JitCode::Tier::kUnknown);
  room_ = limit;
}

template <typename Value>
uint32_t FrameTable::Add(Numbered<Value>& table, const Value& value, size_t text_bytes) {
  constexpr size_t kOverhead = 48;
  const std::lock_guard lock(mutex_);
  if (const auto known = table.numbers.find(value); known != table.numbers.end()) {
    return known->second;
  }
  const size_t bytes = sizeof(Value) + kOverhead + text_bytes;
  is_full_ |= bytes > room_;
  if (is_full_) return 0;
  room_ -= bytes;
  NoteGrowth(bytes);
  const auto added = table.numbers.emplace(value, table.values.size()).first;
  table.values.push_back(&added->first);
  return added->second;
}

FrameTable::FunctionId FrameTable::AddFunction(std::string name, std::string file, uint32_t line) {
  const size_t text_bytes = name.capacity() + file.capacity();
  return FunctionId{Add(functions_, {std::move(name), std::move(file), line}, text_bytes)};
}

FrameTable::PlaceId FrameTable::AddPlace(FunctionId function, uint32_t line, PlaceId caller) {
  return PlaceId{Add(places_, {function, line, caller})};
}

FrameTable::CodeId FrameTable::AddCode(AddressRange range, JitCode::Tier tier, bool invisible) {
  return CodeId{Add(codes_, {range.start, range.end, tier, invisible})};
}

StoredFrame FrameTable::AddStub(std::string name, AddressRange range, bool invisible) {
  const PlaceId place = AddPlace(AddFunction(std::move(name)), 0);
  return FrameOf(AddCode(range, JitCode::Tier::kStub, invisible), place);
}

ManagedCode FrameTable::Describe(StoredFrame frame) const {
  const std::lock_guard lock(mutex_);
  const auto& [start, end, tier, invisible] = *codes_.values[frame.id()];
  ManagedCode code{.tier = tier, .range = {start, end}, .invisible = invisible};
  PlaceId place{frame.offset()};
  do {
    const auto& [function, line, caller] = *places_.values[static_cast<uint32_t>(place)];
    const auto& [name, file, first_line] = *functions_.values[static_cast<uint32_t>(function)];
    code.frames.push_back({name, file, first_line, file, line});
    place = caller;
  } while (place != PlaceId::kNone);
  return code;
}

bool FrameTable::is_full() const {
  const std::lock_guard lock(mutex_);
  return is_full_;
}

}  // namespace profd::jvm
