#pragma once

#include <linux/perf_event.h>

#include "base/byte_reader.h"
#include "collector/events.h"

namespace profd {

// One record from a perf ring, as written by the events of perf_event.h. It points into the ring.
class Record {
 public:
  // `bytes` starts with a header, and has the size that the header gives.
  explicit Record(Bytes bytes);

  uint32_t type() const { return header_.type; }
  size_t size() const { return header_.size; }
  // The thread that was running when it was written.
  const EventOrigin& origin() const { return origin_; }
  // The event that wrote it or, for an inherited one, the event that profd opened.
  uint64_t event_id() const { return event_id_; }

  // Where a sample has its period. BpfSampleAttributes put it in the raw data.
  enum class Period : uint8_t { kInField, kInRawData, kAbsent };
  // For PERF_RECORD_SAMPLE.
  SampleEvent ToSample(Period period = Period::kInField) const;
  // For the PERF_RECORD_SAMPLE of a BPF program's output.
  Bytes RawData() const;
  // For PERF_RECORD_LOST.
  uint64_t LostCount() const;
  // For the records of mappings, forks, names and exits. It ignores others, and those cut short.
  void DeliverProcessEvent(EventSink& sink) const;

 private:
  void DeliverMapping(EventSink& sink) const;

  perf_event_header header_{};
  EventOrigin origin_;
  uint64_t event_id_ = 0;
  Bytes body_;
};

}  // namespace profd
