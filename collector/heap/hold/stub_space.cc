#include "collector/heap/hold/stub_space.h"

#include <algorithm>

namespace profd {
namespace {

// A stub that is in use may begin or end with bytes that happen to be the file's.
constexpr uint64_t kMargin = 32;

}  // namespace

StubSpace::StubSpace(const std::vector<SlackPiece>& slack, TargetMemory memory, pid_t pid)
    : slack_(slack),
      memory_(std::move(memory)),
      deadline_(IoKey::OfProcess(pid), std::chrono::milliseconds(250)) {
  for (const SlackPiece& piece : slack) {
    const std::vector<uint8_t> found = memory_.ReadBytes(piece.range());
    uint64_t start = 0;
    for (uint64_t at = 0; at <= found.size(); ++at) {
      if (at < found.size() && found[at] == piece.bytes[at]) continue;
      const uint64_t end = at < found.size() ? at - std::min(at, kMargin) : at;
      if (start < end) unused_.push_back({piece.address + start, piece.address + end});
      start = at + 1 + kMargin;
    }
  }
}

uint64_t StubSpace::RoomFor(uint64_t size) const {
  uint64_t count = 0;
  for (const AddressRange range : unused_) count += range.size() / (size + 7);
  return count;
}

std::optional<AddressRange> StubSpace::Reserve(uint64_t size) {
  for (AddressRange& range : unused_) {
    const VirtualAddress start = (range.start + 7) & ~uint64_t{7};
    if (start + size > range.end) continue;
    range.start = start + size;
    return AddressRange{start, start + size};
  }
  return std::nullopt;
}

absl::Status StubSpace::Write(AddressRange stub, std::vector<uint8_t> bytes) {
  if (bytes.size() > stub.size()) return absl::InternalError("a stub has outgrown its place");
  const VirtualAddress address = stub.start;
  const IoDeadline::Scope scope(deadline_);
  return FailIfStalled({}, "the process's memory",
                       [memory = memory_, address, bytes = std::move(bytes)] {
                         return memory.Write(address, bytes);
                       });
}

void StubSpace::Erase(AddressRange stub) {
  for (const SlackPiece& piece : slack_) {
    if (!piece.range().Contains(stub.start)) continue;
    const Bytes bytes = Bytes(piece.bytes).subspan(stub.start - piece.address, stub.size());
    Write(stub, {bytes.begin(), bytes.end()}).IgnoreError();
  }
}

std::vector<uint8_t> StubSpace::Read(AddressRange range) {
  const IoDeadline::Scope scope(deadline_);
  return UnlessStalled({}, [memory = memory_, range] { return memory.ReadBytes(range); })
      .value_or(std::vector<uint8_t>());
}

}  // namespace profd
