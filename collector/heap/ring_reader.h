#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "agent/heap/ring.h"
#include "base/byte_reader.h"

namespace profd {

// The reading end of a profd_ring. It stays inside `records` whatever the target writes there.
// For one thread.
class RingReader {
 public:
  struct Record {
    uint32_t type = 0;
    // With its header. The target can still change these bytes: read each field once.
    Bytes bytes;
  };

  RingReader(profd_ring* ring, std::span<uint8_t> records);

  // The oldest record, if it is complete. It stays in place until Pop.
  std::optional<Record> Peek();
  void Pop(const Record& record);

  // Gives up on an oldest record that is not complete, as when its writer has died.
  void SkipIncomplete();
  void SkipAll() { AdvanceTo(write_position()); }

  // These succeed only while the ring is empty. `capacity` is a power of two of at least 4096.
  bool Open(uint64_t capacity);
  bool Close();

  uint64_t read_position() const { return tail_; }
  uint64_t write_position() const;
  // How often unread records had to be discarded because a header made no sense.
  uint64_t malformed() const { return malformed_; }

 private:
  bool SetOrder(uint64_t order);
  void AdvanceTo(uint64_t position);

  profd_ring* ring_;
  std::span<uint8_t> records_;
  uint64_t tail_;
  uint64_t malformed_ = 0;
};

}  // namespace profd
