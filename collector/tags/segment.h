#pragma once

#include <sys/types.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <span>
#include <string>

#include "base/clock.h"
#include "base/io/scoped_mmap.h"
#include "base/status.h"
#include "collector/tags/layout.h"

namespace profd {

// Reads a word that the target may be writing.
template <typename Word>
Word LoadShared(const Word& word) {
  return __atomic_load_n(&word, __ATOMIC_ACQUIRE);
}

// Copies a structure that the target may be writing. A field that was checked is never read again.
template <typename Struct>
Struct CopyShared(const void* from) {
  Struct copy;
  std::memcpy(&copy, from, sizeof copy);
  asm volatile("" : "+m"(copy));
  return copy;
}

// One table of the shared memory. Its bounds are checked; its contents are not.
template <typename Slot>
struct SlotTable {
  std::span<const Slot> slots;
  // One for each PROFD_SLOTS_PER_GROUP slots.
  std::span<const uint32_t> changes;

  // A copy that is all of one use of the slot, or nothing if it is being written. Its words are
  // read in order, so a slot that had ended is seen in its final state.
  std::optional<Slot> Read(size_t index) const {
    const auto* words = reinterpret_cast<const uint64_t*>(&slots[index]);
    std::array<uint64_t, sizeof(Slot) / sizeof(uint64_t)> copy;
    for (size_t i = 0; i < copy.size(); ++i) copy[i] = LoadShared(words[i]);
    const auto slot = std::bit_cast<Slot>(copy);
    if (slot.life.version % 2 != 0 || !Holds(index, slot.life.version)) return std::nullopt;
    return slot;
  }

  bool Holds(size_t index, uint32_t version) const {
    return LoadShared(slots[index].life.version) == version;
  }
};

struct SdkName {
  uint16_t kind = PROFD_NAME_PLAIN;
  // Any bytes.
  std::string text;
};

// The memory that one process shares through the SDK. The process can write anything to it at any
// time, so the layout is checked once and kept privately, and no access can fault.
class SdkSegment {
 public:
  // How long the process goes on logging after RenewLease.
  static constexpr Duration kLease = std::chrono::seconds(5);

  // `fd` must be open for writing. `inner_pid` is the id by which the process knows itself, and
  // `clock_offset` how far its clock is ahead of ours.
  // NOT_FOUND: the memory is not ready yet, or is that of the process's parent.
  static absl::StatusOr<SdkSegment> Map(int fd, pid_t inner_pid, Duration clock_offset = {});

  const profd_header& header() const { return *reinterpret_cast<profd_header*>(memory_.data()); }
  const SlotTable<profd_log>& logs() const { return logs_; }
  const SlotTable<profd_code_slot>& code() const { return code_; }
  std::span<const profd_switch> SwitchesOf(size_t log) const {
    return switches_.subspan(log * PROFD_SWITCHES_PER_LOG, PROFD_SWITCHES_PER_LOG);
  }

  const SlotTable<profd_log>& allocation_logs() const { return allocation_logs_; }
  std::span<const uint8_t> AllocationsOf(size_t log) const {
    return allocations_.subspan(log * PROFD_ALLOCATION_LOG_BYTES, PROFD_ALLOCATION_LOG_BYTES);
  }
  // Those that are registered.
  std::span<const profd_class_totals> classes() const {
    return classes_.first(std::min<uint64_t>(classes_.size(), LoadShared(header().class_count)));
  }

  // Nothing if `id` is not that of an intact name.
  std::optional<SdkName> ReadName(uint32_t id) const;

  void RenewLease(MonoTime now);
  void RenewAllocationLease(MonoTime now, uint64_t interval);

  uint64_t ToTargetTime(MonoTime time) const { return ToNanos(time) + clock_offset_.count(); }
  MonoTime FromTargetTime(uint64_t time) const;

 private:
  SdkSegment(ScopedMmap memory, Duration clock_offset)
      : memory_(std::move(memory)), clock_offset_(clock_offset) {}

  profd_header& mutable_header() { return *reinterpret_cast<profd_header*>(memory_.data()); }
  bool LocateTables();
  template <typename Slot>
  bool Locate(const profd_table& table, SlotTable<Slot>& out) const;
  template <typename Element>
  bool Locate(uint64_t offset, uint64_t count, std::span<const Element>& out) const;

  ScopedMmap memory_;
  Duration clock_offset_;
  SlotTable<profd_log> logs_;
  SlotTable<profd_code_slot> code_;
  std::span<const profd_switch> switches_;
  std::span<const char> names_;
  SlotTable<profd_log> allocation_logs_;
  std::span<const uint8_t> allocations_;
  std::span<const profd_class_totals> classes_;
};

}  // namespace profd
