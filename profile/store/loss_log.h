#pragma once

#include <deque>

#include "base/clock.h"
#include "proto/profile.pb.h"

namespace profd {

// What was lost between two readings of the totals, apart from what the store counts.
v1::Losses LossesBetween(const v1::Losses& from, const v1::Losses& to);

// Running totals of losses over time, so that a profile reports those of its own window.
class LossLog {
 public:
  // `totals` are since the daemon started. Calls come in time order.
  void Record(MonoTime time, const v1::Losses& totals);

  // A count that grew between two records is given to every window that touches that interval, so
  // no loss is hidden.
  v1::Losses Within(TimeRange window) const;

 private:
  struct Entry {
    MonoTime time;
    v1::Losses totals;
  };

  // The last entry at or before the time, or else the first.
  std::deque<Entry>::const_iterator EntryAt(MonoTime time) const;

  std::deque<Entry> entries_;
};

}  // namespace profd
