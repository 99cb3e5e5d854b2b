#include "symbolizer/jit/code_room.h"

#include <algorithm>

namespace profd {

CodeRoom& CodeRoom::Common() {
  static CodeRoom& room = *new CodeRoom({});
  return room;
}

std::shared_ptr<void> CodeRoom::AllowLargeRecord() {
  std::shared_ptr<void> leave(this, [](CodeRoom* room) { --room->large_records_; });
  return ++large_records_ <= limits_.large_records ? leave : nullptr;
}

CodeShare::CodeShare(CodeRoom& room, std::function<bool(Scope)> give_up)
    : room_(room), give_up_(std::move(give_up)) {
  const std::lock_guard lock(room_.mutex_);
  room_.shares_.insert(this);
}

void CodeShare::Leave() {
  const std::lock_guard lock(room_.mutex_);
  room_.shares_.erase(this);
  room_.used_bytes_ -= bytes_.exchange(0);
}

bool CodeShare::MakeRoomFor(size_t bytes) {
  while (!HasRoomFor(bytes)) {
    const std::lock_guard lock(room_.mutex_);
    const CodeShare& largest = **std::ranges::max_element(
        room_.shares_, {}, [](const CodeShare* share) { return share->bytes_.load(); });
    // Without a margin, two processes of one size would take room from each other for ever.
    const bool is_modest = largest.bytes_ > 2 * (bytes_ + bytes);
    if (!(is_modest ? largest.give_up_(Scope::kLiveToo) : give_up_(Scope::kDeadOnly))) return false;
  }
  return true;
}

void CodeShare::Add(size_t bytes) {
  bytes_ += bytes;
  room_.used_bytes_ += bytes;
}

void CodeShare::Remove(size_t bytes) {
  bytes_ -= bytes;
  room_.used_bytes_ -= bytes;
}

}  // namespace profd
