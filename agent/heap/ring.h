// A ring of records in shared memory, with many writers in a target and one reader in profd.
// A writer never waits and makes no system call. This header is both C and C++.
#pragma once

#include <stdint.h>

// NOLINTBEGIN(readability-identifier-naming,google-readability-casting,modernize-use-nullptr)

// Positions count bytes and only grow. The records lie elsewhere, aligned to 16 bytes.
struct profd_ring {
  // The next free position << 8 | log2 of the capacity, or | 0 while the ring is closed. They share
  // a word so that the reader can resize an empty ring while writers run.
  uint64_t head;
  uint64_t head_line[7];
  // The reader has finished with all before this position.
  uint64_t tail;
  uint64_t tail_line[7];
};

struct profd_record {
  // profd_ring_stamp(its position), once the record is complete.
  uint64_t stamp;
  // A multiple of 16 that includes this header.
  uint32_t size;
  // 0 is padding.
  uint32_t type;
};

struct profd_reservation {
  // Null if there was no room.
  struct profd_record* record;
  uint64_t position;
};

static inline uint64_t profd_ring_stamp(uint64_t position) {
  return position ^ UINT64_C(0xb5ad4eceda1ce2a9);
}

// How full the ring is, from 0 to 256.
static inline uint64_t profd_ring_fill(const struct profd_ring* ring) {
  const uint64_t tail = __atomic_load_n(&ring->tail, __ATOMIC_ACQUIRE);
  const uint64_t head = __atomic_load_n(&ring->head, __ATOMIC_RELAXED);
  return (head & 63) == 0 ? 256 : (((head >> 8) - tail) << 8) >> (head & 63);
}

static inline void profd_ring_commit(struct profd_reservation reservation, uint32_t type) {
  reservation.record->type = type;
  __atomic_store_n(&reservation.record->stamp, profd_ring_stamp(reservation.position),
                   __ATOMIC_RELEASE);
}

// Reserves `size` contiguous bytes, unless that fills the ring beyond `max_fill` / 256. The room
// from there on is not used again until they are committed.
static inline struct profd_reservation profd_ring_reserve(struct profd_ring* ring, uint8_t* records,
                                                          uint32_t size, uint64_t max_fill) {
  struct profd_reservation result = {0, 0};
  size = (size + 15) & ~15U;
  for (;;) {
    const uint64_t tail = __atomic_load_n(&ring->tail, __ATOMIC_ACQUIRE);
    uint64_t head = __atomic_load_n(&ring->head, __ATOMIC_RELAXED);
    const uint64_t capacity = UINT64_C(1) << (head & 63);
    const uint64_t position = head >> 8;
    const uint64_t offset = position & (capacity - 1);
    const uint64_t padding = offset + size > capacity ? capacity - offset : 0;
    if (position + padding + size - tail > (capacity >> 8) * max_fill) return result;
    if (!__atomic_compare_exchange_n(&ring->head, &head, head + ((padding + size) << 8), 0,
                                     __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) {
      continue;
    }
    result.record = (struct profd_record*)(records + offset);
    result.position = position;
    if (padding != 0) {
      result.record->size = (uint32_t)padding;
      profd_ring_commit(result, 0);
      result.record = (struct profd_record*)records;
      result.position += padding;
    }
    result.record->size = size;
    return result;
  }
}

// NOLINTEND(readability-identifier-naming,google-readability-casting,modernize-use-nullptr)
