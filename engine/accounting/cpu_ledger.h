#pragma once

#include <vector>

#include "base/clock.h"

namespace profd {

// The scheduler's count of a running thread lags by up to its tick, which is at most this long.
inline constexpr Duration kSchedulerLag = std::chrono::milliseconds(10);

// Some CPU time, by the scheduler's count and by the weight of the samples.
struct CpuTally {
  Duration scheduled{};
  Duration sampled{};
  // What sampling error alone gives `sampled`, in square seconds.
  double variance = 0;
  // By how much `scheduled` may be short, as the last readings of processes are.
  Duration uncounted{};

  Duration gap() const { return scheduled - sampled; }
  bool empty() const { return scheduled == Duration() && sampled == Duration(); }

  CpuTally& operator+=(const CpuTally& other);
  CpuTally operator-(const CpuTally& other) const;
  CpuTally operator*(double factor) const;
};

// A tally over time, in bounded memory.
class CpuLedger {
 public:
  static constexpr size_t kMaxRows = 256;

  // Ranges come in time order. The part of one that reaches back is moved to the latest time.
  void Add(TimeRange range, const CpuTally& tally);
  void Merge(const CpuLedger& other);

  struct Window {
    // Between the readings that enclose the window. Only this can be judged.
    CpuTally measured;
    // With the intervals at its ends shared out by time.
    CpuTally estimated;
  };
  Window Within(TimeRange window) const;

  size_t rows() const { return rows_.size(); }

 private:
  struct Row {
    MonoTime time;
    CpuTally total;
  };

  static CpuTally Between(const Row& before, const Row& after, MonoTime time);
  CpuTally At(MonoTime time) const;
  void Compact();

  // By ascending time. The first has a total of zero.
  std::vector<Row> rows_;
};

}  // namespace profd
