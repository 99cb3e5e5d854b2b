#include "engine/accounting/cpu_ledger.h"

#include <algorithm>

namespace profd {

CpuTally& CpuTally::operator+=(const CpuTally& other) {
  scheduled += other.scheduled;
  sampled += other.sampled;
  variance += other.variance;
  uncounted += other.uncounted;
  return *this;
}

CpuTally CpuTally::operator-(const CpuTally& other) const {
  return {scheduled - other.scheduled, sampled - other.sampled, variance - other.variance,
          uncounted - other.uncounted};
}

CpuTally CpuTally::operator*(double factor) const {
  return {std::chrono::round<Duration>(scheduled * factor),
          std::chrono::round<Duration>(sampled * factor), variance * factor,
          std::chrono::round<Duration>(uncounted * factor)};
}

void CpuLedger::Add(TimeRange range, const CpuTally& tally) {
  if (rows_.empty()) {
    rows_.push_back({std::min(range.from, range.until - Duration(1))});
  } else if (range.from > rows_.back().time && range.from < range.until) {
    rows_.push_back({range.from, rows_.back().total});
  }
  if (range.until > rows_.back().time) rows_.push_back({range.until, rows_.back().total});
  rows_.back().total += tally;
  if (rows_.size() >= kMaxRows) Compact();
}

void CpuLedger::Merge(const CpuLedger& other) {
  if (other.rows_.empty()) return;
  std::vector<Row> merged;
  std::ranges::set_union(rows_, other.rows_, std::back_inserter(merged), {}, &Row::time,
                         &Row::time);
  for (Row& row : merged) (row.total = At(row.time)) += other.At(row.time);
  rows_ = std::move(merged);
  while (rows_.size() >= kMaxRows) Compact();
}

CpuTally CpuLedger::Between(const Row& before, const Row& after, MonoTime time) {
  const double part =
      std::chrono::duration<double>(time - before.time) / (after.time - before.time);
  return (after.total - before.total) * part += before.total;
}

CpuTally CpuLedger::At(MonoTime time) const {
  const auto after = std::ranges::upper_bound(rows_, time, {}, &Row::time);
  if (after == rows_.begin()) return {};
  return after == rows_.end() ? rows_.back().total : Between(after[-1], *after, time);
}

// Drops the rows whose gap their neighbours predict best. So the start and the end of a real gap
// stay where they were however old they get, and noise goes.
void CpuLedger::Compact() {
  constexpr size_t kRecentRows = kMaxRows / 8;
  std::vector<std::pair<Duration, size_t>> errors;
  for (size_t i = 1; i + kRecentRows < rows_.size(); i += 2) {
    const CpuTally predicted = Between(rows_[i - 1], rows_[i + 1], rows_[i].time);
    errors.emplace_back(std::chrono::abs(predicted.gap() - rows_[i].total.gap()), i);
  }
  std::ranges::sort(errors);
  errors.resize(errors.size() / 2);
  for (const auto& [error, index] : errors) rows_[index].time = MonoTime::max();
  std::erase_if(rows_, [](const Row& row) { return row.time == MonoTime::max(); });
}

CpuLedger::Window CpuLedger::Within(TimeRange window) const {
  if (rows_.empty() || window.until <= window.from) return {};
  auto first = std::ranges::upper_bound(rows_, window.from, {}, &Row::time);
  if (first != rows_.begin()) --first;
  auto last = std::ranges::lower_bound(rows_, window.until, {}, &Row::time);
  if (last == rows_.end()) --last;
  return {last->total - first->total, At(window.until) - At(window.from)};
}

}  // namespace profd
