#include "profile/store/loss_log.h"

#include <algorithm>

namespace profd {
namespace {

constexpr size_t kMaxEntries = 8192;

bool Equal(const v1::Losses& a, const v1::Losses& b) {
  return a.SerializeAsString() == b.SerializeAsString();
}

uint64_t Growth(uint64_t from, uint64_t to) { return to - std::min(from, to); }

}  // namespace

v1::Losses LossesBetween(const v1::Losses& from, const v1::Losses& to) {
  v1::Losses losses;
  losses.set_ring_full(Growth(from.ring_full(), to.ring_full()));
  losses.set_throttles(Growth(from.throttles(), to.throttles()));
  losses.set_cpu_changes(Growth(from.cpu_changes(), to.cpu_changes()));
  losses.set_process_records(Growth(from.process_records(), to.process_records()));
  losses.set_thinned(Growth(from.thinned(), to.thinned()));
  losses.set_over_limit(Growth(from.over_limit(), to.over_limit()));
  losses.set_untargeted(Growth(from.untargeted(), to.untargeted()));
  losses.set_unexplained(Growth(from.unexplained(), to.unexplained()));
  return losses;
}

void LossLog::Record(MonoTime time, const v1::Losses& totals) {
  // A stretch without change needs only its two ends.
  const size_t size = entries_.size();
  if (size >= 2 && Equal(totals, entries_[size - 1].totals) &&
      Equal(totals, entries_[size - 2].totals)) {
    entries_.pop_back();
  }
  entries_.push_back({time, totals});
  if (entries_.size() < kMaxEntries) return;
  // The older half loses every second entry: it gets coarser, and the totals stay right.
  std::deque<Entry> thinned;
  for (size_t i = 0; i < kMaxEntries; i += i < kMaxEntries / 2 ? 2 : 1) {
    thinned.push_back(std::move(entries_[i]));
  }
  entries_ = std::move(thinned);
}

std::deque<LossLog::Entry>::const_iterator LossLog::EntryAt(MonoTime time) const {
  const auto after = std::ranges::upper_bound(entries_, time, {}, &Entry::time);
  return after == entries_.begin() ? after : std::prev(after);
}

v1::Losses LossLog::Within(TimeRange window) const {
  if (entries_.empty() || window.until <= window.from) return {};
  const auto end = std::ranges::lower_bound(entries_, window.until, {}, &Entry::time);
  return LossesBetween(EntryAt(window.from)->totals,
                       (end == entries_.end() ? entries_.back() : *end).totals);
}

}  // namespace profd
