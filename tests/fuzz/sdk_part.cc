// Each piece of the input is written to one table of the SDK's memory, which its first byte names.
// After an empty piece, and at the end, all the readers run.

#include <fcntl.h>

#include "collector/tags/allocation_reader.h"
#include "collector/tags/code_reader.h"
#include "collector/tags/tag_reader.h"
#include "symbolizer/elf/elf_writer.h"
#include "tests/fuzz/parts.h"

namespace profd::testing {
namespace {

enum Table : uint8_t {
  kHeader,
  kChanges,
  kLogs,
  kCode,
  kAllocationLogs,
  kClasses,
  kNames,
  kAllocations,
  kSwitches,
  kTableCount
};

constexpr pid_t kPid = 7;
constexpr uint64_t kSlots = PROFD_SLOTS_PER_GROUP;
constexpr uint64_t kTableBytes = 4096;
constexpr uint64_t kBytes = kTableCount * kTableBytes + kSlots * PROFD_ALLOCATION_LOG_BYTES;

// The two large tables overlap, which a target is free to arrange.
constexpr uint64_t OffsetOf(int table) { return table * kTableBytes; }

constexpr profd_header kUsualHeader = {
    .magic = PROFD_MAGIC,
    .version = PROFD_LAYOUT_VERSION,
    .pid = kPid,
    .logs = {OffsetOf(kLogs), OffsetOf(kChanges), kSlots},
    .code = {OffsetOf(kCode), OffsetOf(kChanges) + 4, kSlots},
    .switches = OffsetOf(kSwitches),
    .names = OffsetOf(kNames) - PROFD_FIRST_NAME * PROFD_NAME_UNIT,
    .name_bytes = kTableBytes,
    .allocation_logs = {OffsetOf(kAllocationLogs), OffsetOf(kChanges) + 8, kSlots},
    .allocations = OffsetOf(kAllocations),
    .classes = OffsetOf(kClasses),
    .class_capacity = 4,
    .class_count = 2};

class Readers {
 public:
  explicit Readers(SdkSegment segment) : segment_(std::move(segment)) {}

  // Returns whether any code or allocation was found.
  bool Read() {
    for (uint64_t time = 0; time < 4000; time += 450) {
      const ThreadTags tags = tags_.TagsAt(kPid, FromNanos(time));
      for (const TagId id : {tags.vm, tags.entry, tags.user, tags.task}) {
        Require(id < tags_.names().size());
      }
    }
    const std::vector<SdkCodeEvent> events = code_.Read();
    Require(std::ranges::is_sorted(events, {}, &SdkCodeEvent::time));
    for (const SdkCodeEvent& event : events) {
      Require(!event.range.empty() &&
              event.name.empty() == (event.kind != SdkCodeEvent::Kind::kLoad));
      code_.IsLive(event.id);
    }
    bool has_allocations = false;
    allocations_.Drain(FromNanos(3000), [&](const ClassAllocation& allocation) {
      has_allocations = true;
      Touch(allocation.state.stack);
      Require(!allocations_.ClassName(allocation.class_index).empty());
      tags_.names().Decode(segment_, allocation.tags);
    });
    return has_allocations || !events.empty();
  }

 private:
  SdkSegment segment_;
  TagReader tags_{segment_};
  CodeReader code_{segment_};
  AllocationReader allocations_{segment_, 1};
};

std::string To(Table table, const std::string& bytes) { return static_cast<char>(table) + bytes; }

std::vector<std::string> Seeds() {
  const std::string header =
      To(kHeader, Raw(kUsualHeader).substr(0, offsetof(profd_header, reserved)));
  const auto name = [](uint16_t kind) {
    return To(kNames, Raw(profd_name{0, 0, profd_hash_name(kind, "name", 4), kind, 4}) + "name");
  };
  const auto changes = [](uint32_t count) {
    return To(kChanges, Raw(std::array{count, count, count}));
  };
  const auto code = [](profd_life life) {
    return To(kCode,
              Raw(profd_code_slot{life, 0x1000, 16, PROFD_FIRST_NAME, PROFD_FIRST_NAME, 3, 2}));
  };
  const profd_allocation object{.time = 1500, .tags = 2, .weight = {64, 65536}, .stack_bytes = 8};
  return {Pieces({header, name(PROFD_NAME_NATIVE_ENTRY), changes(1), code({2, 0, 1000}),
                  To(kLogs, Raw(profd_log{{2, 0, 500}, PROFD_FIRST_NAME, kPid, 2})),
                  To(kSwitches, Raw(std::array<profd_switch, 2>{{{1000, 2}, {2000, 3}}})), "",
                  code({2, 0, 1000, 2000}), changes(2), "", code({6, 0, 2500}), changes(3)}),
          Pieces({header, name(PROFD_NAME_CLASS), "",
                  To(kAllocationLogs, Raw(profd_log{{2, 0, 500}, 0, kPid, sizeof(object) + 8})),
                  To(kAllocations, Raw(object) + "12345678"),
                  To(kClasses, Raw(profd_class_totals{PROFD_FIRST_NAME, 0, 3, {192, 196608}}))})};
}

bool Fuzz(std::string_view input) {
  const ScopedFd memory = MemoryFile(Raw(kUsualHeader), kBytes);
  Require(fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK) == 0);
  std::optional<Readers> readers;
  bool has_found = false;
  while (!input.empty()) {
    const std::string_view piece = TakePiece(input).substr(0, kTableBytes);
    if (!piece.empty()) {
      const uint64_t offset = OffsetOf(static_cast<uint8_t>(piece[0]) % kTableCount);
      Require(pwrite(memory.get(), piece.data() + 1, piece.size() - 1, offset) >= 0);
      if (!input.empty()) continue;
    }
    if (!readers) {
      absl::StatusOr<SdkSegment> segment = SdkSegment::Map(memory.get(), kPid);
      if (!segment.ok()) return false;
      readers.emplace(*std::move(segment));
    }
    has_found |= readers->Read();
  }
  return has_found;
}

}  // namespace

Part SdkPart() { return {Seeds, Fuzz}; }

}  // namespace profd::testing
