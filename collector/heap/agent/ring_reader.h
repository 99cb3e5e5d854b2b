#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <span>
#include <vector>

#include "agent/heap/ring.h"
#include "base/address.h"
#include "base/byte_reader.h"

namespace profd {

// The reading end of a profd_ring. It stays inside `records` whatever the target writes there.
// For one thread.
class RingReader {
 public:
  struct Record {
    uint64_t position = 0;
    uint32_t type = 0;
    // With its header. The target can still change these bytes: read each field once.
    Bytes bytes;
  };

  RingReader(profd_ring* ring, std::span<uint8_t> records);

  // Offers each complete record in order, until `take` declines one. A record that is still being
  // written is passed over and comes in a later call, so a descheduled writer holds up nothing. It
  // never comes after one that was begun once it was complete.
  void Read(absl::FunctionRef<bool(const Record&)> take);

  // Gives up on all that is unread.
  void Discard();

  // These succeed only while the ring is empty. `capacity` is a power of two of at least 4096.
  bool Open(uint64_t capacity);
  bool Close();

  // All before this has been read.
  uint64_t read_position() const { return unread_.empty() ? known_end_ : unread_.front().start; }
  uint64_t write_position() const;
  // How often unread records had to be discarded because a header made no sense.
  uint64_t malformed() const { return malformed_; }

 private:
  // False if the ring is corrupt.
  bool ReadUnread(uint64_t capacity, absl::FunctionRef<bool(const Record&)> take);
  bool SetOrder(uint64_t order);

  profd_ring* ring_;
  std::span<uint8_t> records_;
  // Of the positions before `known_end_`, in order.
  std::vector<AddressRange> unread_;
  uint64_t known_end_;
  uint64_t malformed_ = 0;
};

}  // namespace profd
