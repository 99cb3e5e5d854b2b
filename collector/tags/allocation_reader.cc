#include "collector/tags/allocation_reader.h"

#include <algorithm>
#include <atomic>

namespace profd {
namespace {

// More than the logs hold by default. What a target claims beyond this waits for the next call.
constexpr size_t kMaxSamplesPerDrain = 1 << 20;

// Counters wrap, and one can be read while a sample is half added.
uint64_t Excess(uint64_t total, uint64_t part) {
  return std::max<int64_t>(static_cast<int64_t>(total - part), 0);
}

double Objects(uint64_t parts) { return static_cast<double>(parts) / int{PROFD_PARTS_PER_OBJECT}; }

}  // namespace

void AllocationReader::Totals::Add(const profd_weight& sample) {
  ++samples;
  weight.bytes += sample.bytes;
  weight.object_parts += sample.object_parts;
}

AllocationReader::AllocationReader(SdkSegment& segment, uint64_t interval)
    : segment_(segment), interval_(interval), accounted_(ReadTotals()) {
  const SlotTable<profd_log>& logs = segment.allocation_logs();
  positions_.resize(logs.slots.size());
  for (size_t index = 0; index < positions_.size(); ++index) {
    if (const auto log = logs.Read(index)) positions_[index] = {log->life.version, log->length};
  }
  RenewLease();
}

AllocationReader::~AllocationReader() {
  if (LoadShared(segment_.header().allocation_lease) != own_lease_) return;
  segment_.RenewAllocationLease(Now() - SdkSegment::kLease * 3 / 4, interval_);
}

void AllocationReader::RenewLease() {
  const MonoTime now = Now();
  const profd_header& header = segment_.header();
  const uint64_t lease = LoadShared(header.allocation_lease);
  if (own_lease_ != 0 && lease < segment_.ToTargetTime(now)) ++lapses_;
  const bool another_asks_for_more = lease != own_lease_ &&
                                     lease > segment_.ToTargetTime(now + SdkSegment::kLease / 2) &&
                                     LoadShared(header.allocation_interval) < interval_;
  if (another_asks_for_more) return;
  segment_.RenewAllocationLease(now, interval_);
  own_lease_ = segment_.ToTargetTime(now + SdkSegment::kLease);
}

std::vector<AllocationReader::Totals> AllocationReader::ReadTotals() const {
  std::vector<Totals> totals;
  for (const profd_class_totals& shared : segment_.classes()) {
    totals.push_back({LoadShared(shared.samples),
                      {LoadShared(shared.weight.bytes), LoadShared(shared.weight.object_parts)}});
  }
  return totals;
}

void AllocationReader::Drain(MonoTime until,
                             absl::FunctionRef<void(const ClassAllocation&)> deliver) {
  RenewLease();
  // A sample is logged before it is counted. So one that is counted here, and is not found in the
  // logs afterwards, is gone.
  const std::vector<Totals> totals = ReadTotals();
  accounted_.resize(std::max(accounted_.size(), totals.size()));
  std::vector<Totals> waiting(totals.size());
  std::vector<Found> due;
  for (size_t index = 0; index < positions_.size(); ++index) {
    Search(index, segment_.ToTargetTime(until), due, waiting);
  }
  const bool saw_all = due.size() < kMaxSamplesPerDrain;
  std::ranges::sort(due, {}, &Found::time);
  for (const Found& found : due) {
    if (ClassAllocation allocation; Copy(found, allocation)) deliver(allocation);
  }

  for (uint32_t index = 0; saw_all && index < totals.size(); ++index) {
    Totals& known = accounted_[index];
    const Totals& total = totals[index];
    const Totals& later = waiting[index];
    const uint64_t samples = Excess(total.samples, known.samples + later.samples);
    if (samples == 0) continue;
    const profd_weight weight = {
        Excess(total.weight.bytes, known.weight.bytes + later.weight.bytes),
        Excess(total.weight.object_parts, known.weight.object_parts + later.weight.object_parts)};
    known.Add(weight);
    known.samples += samples - 1;
    deliver({.time = until - Duration(1),
             .class_index = index,
             .bytes = weight.bytes,
             .objects = Objects(weight.object_parts),
             .dropped_samples = samples});
  }
}

// Adds the log's unread samples to `due`, or to `waiting` if they are not before `until`.
void AllocationReader::Search(size_t index, uint64_t until, std::vector<Found>& due,
                              std::vector<Totals>& waiting) {
  const std::optional<profd_log> log = segment_.allocation_logs().Read(index);
  if (!log) return;
  Position& position = positions_[index];
  if (position.version != log->life.version) position = {log->life.version, 0};
  const std::span<const uint8_t> bytes = segment_.AllocationsOf(index);
  const size_t end = std::min<size_t>(log->length, bytes.size());
  for (size_t offset = position.offset;
       offset + sizeof(profd_allocation) <= end && due.size() < kMaxSamplesPerDrain;) {
    const auto sample = CopyShared<profd_allocation>(&bytes[offset]);
    const bool is_next = offset == position.offset;
    offset += sizeof sample + sample.stack_bytes;
    if (is_next && sample.time < until) {
      due.push_back({sample.time, static_cast<uint32_t>(index), position, log->tid});
      position.offset = offset;
    } else if (sample.class_index < waiting.size()) {
      waiting[sample.class_index].Add(sample.weight);
    }
  }
}

bool AllocationReader::Copy(const Found& found, ClassAllocation& out) {
  std::span<const uint8_t> bytes = segment_.AllocationsOf(found.log).subspan(found.position.offset);
  const auto sample = CopyShared<profd_allocation>(bytes.data());
  bytes = bytes.subspan(sizeof sample);
  if (sample.stack_bytes > bytes.size()) return false;
  copy_.assign(bytes.begin(), bytes.begin() + sample.stack_bytes);
  std::atomic_thread_fence(std::memory_order_acquire);
  if (!segment_.allocation_logs().Holds(found.log, found.position.version) ||
      sample.time != found.time || sample.class_index >= segment_.classes().size()) {
    return false;
  }
  if (sample.class_index >= accounted_.size()) accounted_.resize(sample.class_index + 1);
  accounted_[sample.class_index].Add(sample.weight);

  out = {.time = segment_.FromTargetTime(sample.time),
         .class_index = sample.class_index,
         .bytes = sample.weight.bytes,
         .objects = Objects(sample.weight.object_parts),
         .inner_tid = found.tid,
         .tags = sample.tags,
         .state = {.stack = copy_, .stack_cut = sample.stack_is_whole == 0}};
  out.state.registers[kProgramCounter] = sample.return_address - 1;
  out.state.registers[kStackPointer] = sample.stack_pointer;
  out.state.registers[kFramePointer] = sample.frame_pointer;
  return true;
}

std::string AllocationReader::ClassName(uint32_t class_index) const {
  const std::span<const profd_class_totals> classes = segment_.classes();
  std::optional<SdkName> name;
  if (class_index < classes.size()) name = segment_.ReadName(LoadShared(classes[class_index].name));
  return name && name->kind == PROFD_NAME_CLASS ? std::move(name->text) : "[Unknown Class]";
}

}  // namespace profd
