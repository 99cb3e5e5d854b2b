// Each piece of the input is one act of a heap agent, which its first byte names. Whatever they
// are, the events keep HeapSink's promises.

#include <cmath>
#include <set>

#include "collector/heap/events/event_reader.h"
#include "symbolizer/elf/elf_writer.h"
#include "tests/fuzz/parts.h"

namespace profd::testing {
namespace {

enum Act : uint8_t {
  kAllocate,
  kFree,
  kBeginRecord,
  kEndRecord,
  kSetHead,
  kSetTallies,
  kScribble,
  kPause,
  kActCount
};

constexpr uint64_t kRingBytes = 4096;
constexpr VirtualAddress kOriginal = 0x5000;

class CheckingSink final : public HeapSink {
 public:
  void OnAllocation(const HeapAllocation& allocation) override {
    Require(std::exchange(time_, allocation.time) <= allocation.time);
    Require(allocation.address == 0 || live_.insert(allocation.address).second);
    Require(std::isfinite(allocation.bytes) && std::isfinite(allocation.objects));
    Touch(allocation.state.stack);
  }

  void OnFree(MonoTime time, VirtualAddress address) override {
    Require(std::exchange(time_, time) <= time && live_.erase(address) == 1);
  }

  size_t live() const { return live_.size(); }

 private:
  MonoTime time_;
  std::set<VirtualAddress> live_;
};

void Overwrite(void* place, size_t size, std::string_view bytes) {
  std::copy_n(bytes.begin(), std::min(size, bytes.size()), static_cast<char*>(place));
}

class Agent {
 public:
  explicit Agent(agent::Shared& shared) : shared_(shared) {}

  void Do(Act act, std::string_view bytes) {
    if (act == kAllocate || act == kFree) {
      const profd_reservation written = Write(bytes);
      if (written.record == nullptr) return;
      profd_ring_commit(written, act == kFree ? agent::kFreed : agent::kAllocated);
    }
    if (act == kBeginRecord) begun_ = Write(bytes);
    if (act == kEndRecord && begun_.record != nullptr) profd_ring_commit(begun_, bytes.size());
    if (act == kSetTallies) Overwrite(&shared_.tallies, sizeof(shared_.tallies), bytes);
    if (act == kScribble) Overwrite(shared_.records, kRingBytes, bytes);
    if (act == kSetHead) {
      Overwrite(&shared_.ring.head, sizeof(shared_.ring.head), bytes);
      // The largest rings differ only in taking long to search.
      if (capacity() > 4 * kRingBytes && capacity() <= agent::kLargeRingBytes)
        shared_.ring.head ^= 32;
    }
  }

 private:
  uint64_t capacity() const { return uint64_t{1} << (shared_.ring.head & 63); }

  profd_reservation Write(std::string_view body) {
    if (capacity() > agent::kLargeRingBytes || (shared_.ring.head >> 8) % 16 != 0) return {};
    const profd_reservation room =
        profd_ring_reserve(&shared_.ring, shared_.records, sizeof(profd_record) + body.size(), 256);
    if (room.record != nullptr) Overwrite(room.record + 1, body.size(), body);
    return room;
  }

  agent::Shared& shared_;
  profd_reservation begun_{};
};

std::vector<std::string> Seeds() {
  const auto act = [](Act kind, const std::string& bytes = "") {
    return static_cast<char>(kind) + bytes;
  };
  const auto block = [](uint64_t address) {
    const agent::AllocationRecord record{
        .address = address, .size = 64, .original = kOriginal, .stack_size = 8};
    return Raw(record).substr(sizeof(profd_record)) + "12345678";
  };
  const std::string freed = act(kFree, Raw(uint64_t{0x10}));
  return {Pieces({act(kAllocate, block(0x10)), act(kBeginRecord, block(0x20)), freed, act(kPause),
                  act(kEndRecord, "1"), act(kAllocate, block(0x20))}),
          Pieces({act(kAllocate, block(0x10)), act(kPause),
                  act(kSetTallies, Raw(agent::Tallies{1, 1, 2, 1, 3, 300, 5})),
                  act(kSetHead, Raw(uint64_t{4000} << 8 | 12)), act(kScribble, freed), act(kPause),
                  act(kAllocate, block(0x30))})};
}

bool Fuzz(std::string_view input) {
  static const ProcDir kProcess = ProcDir::Open(getpid()).value();
  const agent::Settings settings{.interval = 100, .on = 1};
  AgentMemory memory = AgentMemory::Create(std::nullopt).value();
  memory.TurnOn(settings, kRingBytes);
  EventReader reader(kProcess, memory, nullptr, {{.entry = 0x4000, .original = kOriginal}},
                     settings.interval, MonoTime(), {});
  Agent agent(memory.shared());
  CheckingSink sink;
  while (!input.empty()) {
    const std::string_view piece = TakePiece(input);
    if (piece.empty()) continue;
    const auto act = static_cast<Act>(static_cast<uint8_t>(piece[0]) % kActCount);
    agent.Do(act, piece.substr(1));
    if (act == kPause) reader.Drain(FromNanos(1500), sink);
  }
  reader.DrainAll(Duration(), sink);
  Require(reader.LiveBlocks().size() == sink.live());
  return reader.counters().samples > 0;
}

}  // namespace

Part HeapPart() { return {Seeds, Fuzz}; }

}  // namespace profd::testing
