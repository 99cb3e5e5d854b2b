#pragma once

#include <absl/functional/function_ref.h>
#include <sys/types.h>

#include <string>
#include <vector>

#include "base/clock.h"
#include "base/thread_state.h"
#include "collector/tags/segment.h"

namespace profd {

// One sampled object, or all samples of one class that were dropped.
struct ClassAllocation {
  MonoTime time;
  // For ClassName.
  uint32_t class_index = 0;
  // What it stands for. Sums of these are unbiased, and exact at an interval of 1.
  uint64_t bytes = 0;
  double objects = 0;
  // If this is not 0, the fields below are not known.
  uint64_t dropped_samples = 0;

  pid_t inner_tid = 0;
  // For TagNames::Decode.
  uint64_t tags = 0;
  // The program counter is inside the call that reported the object. The stack lasts for the call
  // that delivers it.
  ThreadState state;
};

// Makes a process sample the objects that it reports, for as long as Drain is called more often
// than SdkSegment::kLease. Of several readers, the one with the shortest interval decides for all.
// Owned by the ingest thread.
class AllocationReader {
 public:
  // `interval` is the mean number of bytes between samples, and 1 takes every object.
  AllocationReader(SdkSegment& segment, uint64_t interval);
  AllocationReader(const AllocationReader&) = delete;
  AllocationReader& operator=(const AllocationReader&) = delete;
  // Leaves the process sampling just long enough for another reader to take over.
  ~AllocationReader();

  void set_interval(uint64_t interval) { interval_ = interval; }

  // Delivers in time order what was allocated before `until`, and then what was dropped.
  void Drain(MonoTime until, absl::FunctionRef<void(const ClassAllocation&)> deliver);

  // Any bytes.
  std::string ClassName(uint32_t class_index) const;
  // How often the process stopped sampling because Drain came too late.
  uint64_t lapses() const { return lapses_; }

 private:
  struct Position {
    uint32_t version = 0;
    uint32_t offset = 0;
  };

  struct Totals {
    uint64_t samples = 0;
    profd_weight weight{};

    void Add(const profd_weight& sample);
  };

  struct Found {
    uint64_t time;
    uint32_t log;
    Position position;
    pid_t tid;
  };

  void RenewLease();
  std::vector<Totals> ReadTotals() const;
  void Search(size_t index, uint64_t until, std::vector<Found>& due, std::vector<Totals>& waiting);
  bool Copy(const Found& found, ClassAllocation& out);

  SdkSegment& segment_;
  uint64_t interval_;
  uint64_t own_lease_ = 0;
  uint64_t lapses_ = 0;
  std::vector<Position> positions_;
  // By class: what was delivered, or was there at the start.
  std::vector<Totals> accounted_;
  std::vector<uint8_t> copy_;
};

}  // namespace profd
