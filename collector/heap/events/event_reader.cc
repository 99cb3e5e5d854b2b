#include "collector/heap/events/event_reader.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <thread>

#include "agent/heap/sampling.h"

namespace profd {
namespace {

// How much `tally` has grown since it was `seen`.
uint64_t TakeGrowth(uint64_t& tally, uint64_t& seen) {
  const uint64_t now = std::atomic_ref(tally).load();
  return now - std::exchange(seen, now);
}

double SamplingProbability(const agent::AllocationRecord& record, uint64_t interval) {
  double sampled = interval == 1 ? 1 : -std::expm1(-static_cast<double>(record.size) / interval);
  if (record.churns != 0) sampled /= agent::kChurnRatio;
  if (record.thinning == 0) return sampled;
  return sampled * std::ldexp(agent::RoughWeight(record.size, interval), -record.thinning);
}

}  // namespace

EventReader::EventReader(const ProcDir& process, AgentMemory& agent, StackCopies* copies,
                         const std::vector<Hook>& hooks, uint64_t interval, MonoTime since,
                         const agent::Tallies& baseline)
    : process_(process),
      agent_(agent),
      copies_(copies),
      interval_(interval),
      has_own_thread_ids_(process.Status().value_or(ProcStatus{}).inner_id != process.pid()),
      time_(since),
      seen_(baseline) {
  for (const Hook& hook : hooks) entries_[hook.original] = hook.entry;
  if (copies != nullptr && interval >= HeapOptions().interval)
    churn_.emplace(agent.shared().churning);
}

bool EventReader::Drain(MonoTime until, HeapSink& sink) {
  if (until < time_) return false;
  // The agent drops a sample or a free only while its ring is full.
  const bool has_news = std::exchange(had_records_, agent_.ring().read_position() !=
                                                        agent_.ring().write_position()) ||
                        had_records_;
  // The later time is that by which more of the process's mappings are known.
  if (copies_ == nullptr) time_ = until;
  if (has_news) Read(until, sink);
  time_ = until;
  if (churn_) churn_->Review(until);
  return has_news;
}

void EventReader::Read(MonoTime until, HeapSink& sink) {
  RingReader& ring = agent_.ring();
  agent::Tallies& tallies = agent_.shared().tallies;
  if (TakeGrowth(tallies.lost_frees, seen_.lost_frees) != 0) {
    doubtful_until_ = ring.write_position() + 1;
  }
  ring.Read([&](const RingReader::Record& record) { return Deliver(record, until, sink); });
  counters_.dropped += TakeGrowth(tallies.thinned, seen_.thinned);
  DeliverLost(sink);
  if (doubtful_until_ != 0) RecoverFrees(sink);
  if (ring.read_position() + 1 >= doubtful_until_) doubtful_until_ = 0;
  if (copies_ != nullptr) copies_->DropBefore(ring.read_position());
}

void EventReader::DrainAll(Duration timeout, HeapSink& sink) {
  const RingReader& ring = agent_.ring();
  const MonoTime deadline = Now() + timeout;
  Read(MonoTime::max(), sink);
  while (ring.read_position() != ring.write_position() && Now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    Read(MonoTime::max(), sink);
  }
  RecoverFrees(sink);
}

std::vector<VirtualAddress> EventReader::LiveBlocks() const {
  std::vector<VirtualAddress> addresses;
  addresses.reserve(live_.size());
  for (const auto& [address, block] : live_) addresses.push_back(address);
  return addresses;
}

bool EventReader::Deliver(const RingReader::Record& record, MonoTime until, HeapSink& sink) {
  if (record.type == agent::kAllocated) {
    const std::shared_ptr<const StackCopy> copy =
        copies_ != nullptr ? copies_->Find(record.position) : nullptr;
    if (copy != nullptr && copy->time > until) return false;
    // This record was not complete at the time of those before it, so that is still within its
    // call.
    if (copy != nullptr) time_ = std::max(time_, copy->time);
    DeliverAllocation(record, copy.get(), sink);
    return true;
  }
  ByteReader reader(record.bytes);
  const auto freed = reader.Read<agent::FreeRecord>();
  if (record.type != agent::kFreed || !reader.ok()) {
    ++counters_.malformed;
  } else if (const auto block = live_.find(freed.address);
             block != live_.end() && block->second.position < record.position) {
    if (churn_) churn_->OnFree(block->second.path, block->second.churns);
    live_.erase(block);
    sink.OnFree(time_, freed.address);
  }
  return true;
}

void EventReader::DeliverAllocation(const RingReader::Record& raw, const StackCopy* copy,
                                    HeapSink& sink) {
  // The agent's set holds no more, so a target that reports more is making them up.
  constexpr size_t kMaxLive = 2 << agent::AddressSet::kMaxBits;
  ByteReader reader(raw.bytes);
  const auto record = reader.Read<agent::AllocationRecord>();
  const Bytes stack = reader.Take(record.stack_size);
  const double probability = SamplingProbability(record, interval_);
  const auto entry = entries_.find(record.original);
  if (!reader.ok() || entry == entries_.end() || record.size >> 47 != 0 ||
      !(probability > 1e-15 && probability <= 1)) {
    ++counters_.malformed;
    return;
  }
  HeapAllocation allocation{.time = time_,
                            .tid = copy != nullptr ? copy->tid : OuterThreadId(record.tid),
                            .address = live_.size() < kMaxLive ? record.address : 0,
                            .size = record.size,
                            .bytes = record.size / probability,
                            .objects = 1 / probability,
                            .state = {.stack = stack, .stack_cut = true}};
  // The copy begins with the agent's own frame.
  const uint64_t frame = copy != nullptr ? record.stack_pointer - copy->stack_pointer : 0;
  if (copy != nullptr && frame < copy->stack.size() && copy->stack.size() - frame >= stack.size()) {
    allocation.state = {.stack = Bytes(copy->stack).subspan(frame), .stack_cut = copy->is_cut};
    allocation.probe = copy->probe;
  } else {
    ++counters_.short_stacks;
  }
  Registers& registers = allocation.state.registers;
  registers[kProgramCounter] = entry->second;
  registers[kStackPointer] = record.stack_pointer;
  for (size_t i = 0; i < kCalleeSaved.size(); ++i) {
    registers[kCalleeSaved[i]] = record.callee_saved[i];
  }
  ++counters_.samples;
  const Block block{raw.position,
                    agent::PathOf(record.stack_pointer, ByteReader(stack).Read<uint64_t>()),
                    record.churns != 0};
  if (churn_) churn_->OnAllocation(block.path, block.churns);
  if (allocation.address == 0) {
    ++counters_.unfollowed;
  } else if (!live_.insert_or_assign(allocation.address, block).second) {
    ++counters_.recovered_frees;
    sink.OnFree(time_, allocation.address);
  }
  sink.OnAllocation(allocation);
}

void EventReader::DeliverLost(HeapSink& sink) {
  agent::Tallies& tallies = agent_.shared().tallies;
  const uint64_t samples = TakeGrowth(tallies.lost_samples, seen_.lost_samples);
  if (samples == 0) return;
  counters_.dropped += samples;
  counters_.unfollowed += samples;
  const uint64_t bytes = TakeGrowth(tallies.lost_bytes, seen_.lost_bytes);
  const uint64_t objects = TakeGrowth(tallies.lost_objects, seen_.lost_objects);
  sink.OnAllocation({.time = time_,
                     .size = bytes / std::max<uint64_t>(objects, 1),
                     .bytes = static_cast<double>(bytes),
                     .objects = static_cast<double>(objects)});
}

// A block leaves the agent's set when it is freed, whether or not the ring has room to say so.
void EventReader::RecoverFrees(HeapSink& sink) {
  const agent::AddressSet sampled = agent_.sampled();
  absl::erase_if(live_, [&](const auto& block) {
    if (sampled.Contains(block.first)) return false;
    ++counters_.recovered_frees;
    sink.OnFree(time_, block.first);
    return true;
  });
}

pid_t EventReader::OuterThreadId(pid_t inner) {
  if (!has_own_thread_ids_ || inner <= 0) return std::max(inner, 0);
  if (const auto known = outer_ids_.find(inner); known != outer_ids_.end()) return known->second;
  constexpr size_t kMaxRemembered = 1 << 16;
  if (outer_ids_.size() > kMaxRemembered) outer_ids_.clear();
  absl::flat_hash_set<pid_t> mapped;
  for (const auto& [known, outer] : outer_ids_) mapped.insert(outer);
  for (const pid_t tid : process_.Threads()) {
    if (mapped.contains(tid)) continue;
    if (const auto status = process_.ThreadStatus(tid); status.ok()) {
      outer_ids_[status->inner_id] = tid;
    }
  }
  return outer_ids_[inner];
}

HeapCounters EventReader::counters() const {
  HeapCounters counters = counters_;
  counters.malformed += agent_.ring().malformed();
  return counters;
}

}  // namespace profd
