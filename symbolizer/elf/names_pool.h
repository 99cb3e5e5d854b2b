#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "base/clock.h"

namespace profd {

struct NamingLimits {
  // For one file, with its debug files.
  uint64_t symbol_bytes = uint64_t{512} << 20;
  uint64_t dwarf_bytes = uint64_t{2} << 30;
  // For one file in one fetch.
  Duration cpu_time = std::chrono::seconds(20);
  Duration waiting = std::chrono::seconds(5);
  // What all files keep between two questions.
  uint64_t total_bytes = uint64_t{3} << 30;
};

// Bounds the memory that the names of all files take together. The largest holder gives way first,
// so one target's files cannot push out the smaller ones of others. Thread-safe.
class NamesPool {
 public:
  class Member {
   public:
    enum class Eviction {
      kForRoom,
      // Only if it holds DWARF, and with no effect on how much it may read later.
      kAtRest,
    };

    // Drops all that it holds, unless it is in use. Called on any thread.
    virtual bool TryEvict(Eviction reason) = 0;

   protected:
    ~Member() = default;
  };

  // The one with the usual limits.
  static std::shared_ptr<NamesPool> OfProcess();

  explicit NamesPool(const NamingLimits& limits) : limits_(limits) {}

  // May evict any member, this one included. A member must report 0 before it is destroyed.
  void Report(Member& member, uint64_t bytes);

  // Drops the DWARF that would take under a second to read again.
  void Rest();

  const NamingLimits& limits() const { return limits_; }
  uint64_t bytes();

 private:
  void SetLocked(Member* member, uint64_t bytes);

  const NamingLimits limits_;
  std::mutex mutex_;
  std::map<Member*, uint64_t> sizes_;
  std::set<std::pair<uint64_t, Member*>, std::greater<>> largest_first_;
  uint64_t bytes_ = 0;
};

}  // namespace profd
