#include "collector/tags/tag_reader.h"

#include <algorithm>

namespace profd {
namespace {

// A scan also covers this much time before the sample that caused it, for samples out of order.
constexpr uint64_t kLookBackNanos = 100'000'000;

}  // namespace

TagReader::TagReader(SdkSegment& segment) : segment_(segment) { KeepWatching(); }

void TagReader::KeepWatching() {
  segment_.RenewLease(Now());
  // A writer counts a lapse before it clears the lease, so none is missed in this order.
  const uint64_t lapses = LoadShared(segment_.header().lapses);
  if (std::exchange(lapses_, lapses) != lapses) logged_from_ = segment_.ToTargetTime(Now());
}

void TagReader::AddLog(size_t index) {
  const std::optional<profd_log> log = segment_.logs().Read(index);
  if (!log || log->life.version == 0) return;
  const uint64_t until = log->life.until == 0 ? UINT64_MAX : log->life.until;
  if (until <= scanned_.from) return;
  logs_.push_back({.tid = log->tid,
                   .index = static_cast<uint32_t>(index),
                   .version = log->life.version,
                   .switch_count = std::min<uint32_t>(log->length, PROFD_SWITCHES_PER_LOG),
                   .life = {log->life.from, std::min(until, scanned_.until)},
                   .final_tags = log->tags});
}

void TagReader::Scan(uint64_t first_time_needed) {
  scanned_ = {first_time_needed - std::min(first_time_needed, kLookBackNanos),
              segment_.ToTargetTime(Now()) + 1};
  logs_.clear();
  const std::span<const uint32_t> changes = segment_.logs().changes;
  for (size_t group = 0; group < changes.size(); ++group) {
    if (LoadShared(changes[group]) == 0) continue;
    for (size_t i = 0; i < PROFD_SLOTS_PER_GROUP; ++i) AddLog(group * PROFD_SLOTS_PER_GROUP + i);
  }

  // What went missing during the scan shows in these, so they are read after it.
  const profd_header& header = segment_.header();
  lost_until_ =
      LoadShared(header.threads_without_log) != 0 ? UINT64_MAX : LoadShared(header.logs_lost_until);
  KeepWatching();

  std::ranges::sort(logs_, {}, [](const Log& log) { return std::pair(log.tid, log.life.from); });
  threads_.clear();
  for (const Log& log : logs_) {
    std::span<const Log>& logs = threads_[log.tid].logs;
    logs = {logs.empty() ? &log : logs.data(), logs.size() + 1};
  }
}

ThreadTags TagReader::Search(pid_t tid, uint64_t time) {
  if (time < logged_from_) return kLostTags;
  if (!scanned_.Contains(time)) {
    Scan(time);
    if (time < logged_from_ || !scanned_.Contains(time)) return kLostTags;
  }
  if (const auto found = threads_.find(tid); found != threads_.end()) {
    Thread& thread = found->second;
    const auto later = std::ranges::upper_bound(thread.logs, time, {},
                                                [](const Log& log) { return log.life.from; });
    if (later != thread.logs.begin() && later[-1].life.Contains(time)) {
      const ThreadTags tags = SearchLog(later[-1], time, thread);
      if (later != thread.logs.end()) {
        thread.last.until = std::min(thread.last.until, later->life.from);
      }
      return tags;
    }
  }
  return time <= lost_until_ ? kLostTags : ThreadTags{};
}

ThreadTags TagReader::SearchLog(const Log& log, uint64_t time, Thread& thread) {
  const std::span<const profd_switch> switches = segment_.SwitchesOf(log.index);
  Interval held = {std::max(log.life.from, logged_from_), log.life.until};
  size_t next = 0;
  for (size_t end = log.switch_count; next < end;) {
    const size_t middle = (next + end) / 2;
    if (const uint64_t at = LoadShared(switches[middle].time); at <= time) {
      held.from = std::max(held.from, at);
      next = middle + 1;
    } else {
      held.until = std::min(held.until, at);
      end = middle;
    }
  }
  const uint64_t word =
      next < log.switch_count ? LoadShared(switches[next].before) : log.final_tags;
  if (log.switch_count > 0 && !segment_.logs().Holds(log.index, log.version)) return kLostTags;
  thread.last = held;
  return thread.last_tags = names_.Decode(segment_, word);
}

}  // namespace profd
