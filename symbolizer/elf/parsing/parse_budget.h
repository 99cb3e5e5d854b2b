#pragma once

#include <cstdint>

#include "base/clock.h"

// A file's tables can share parts, so that the cost of reading them grows with the square of its
// size. These bound that cost. Each is for one thread at a time.
namespace profd {

// The CPU time that may still be spent on something. It is right to a clock tick.
class CpuBudget {
 public:
  // While it exists, this thread's time counts.
  class Scope {
   public:
    explicit Scope(CpuBudget& budget);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { budget_.Check(); }

   private:
    CpuBudget& budget_;
  };

  explicit CpuBudget(Duration most) : left_(most) {}

  // Inside a Scope: whether any is left. It is cheap enough for an inner loop.
  bool Check();
  // As of the last check.
  bool is_spent() const { return left_ < Duration::zero(); }

 private:
  Duration left_;
  Duration counted_until_{};
};

// The memory that one set of tables may take, and the time for reading them.
class ParseBudget {
 public:
  // `time` must outlive it.
  ParseBudget(uint64_t max_bytes, CpuBudget& time) : max_bytes_(max_bytes), time_(time) {}

  // For memory that is soon given back.
  bool HasRoomFor(uint64_t bytes) {
    const bool has_room = bytes <= max_bytes_ - bytes_;
    has_refused_ |= !has_room;
    return has_room;
  }

  // For memory that is kept. It counts only if there is room.
  bool Take(uint64_t bytes) {
    if (!HasRoomFor(bytes)) return false;
    bytes_ += bytes;
    return true;
  }

  bool HasTime() { return time_.Check(); }
  // For work that is useless once any part of it has been left out.
  bool MayGoOn() { return !has_refused_ && HasTime(); }

  uint64_t bytes() const { return bytes_; }
  uint64_t max_bytes() const { return max_bytes_; }
  bool has_refused() const { return has_refused_; }

 private:
  const uint64_t max_bytes_;
  CpuBudget& time_;
  uint64_t bytes_ = 0;
  bool has_refused_ = false;
};

}  // namespace profd
