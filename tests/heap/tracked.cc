#include "tests/heap/tracked.h"

#include <stdexcept>
#include <thread>

#include "collector/heap/program/allocators.h"
#include "collector/heap/program/loaded_program.h"

namespace profd::testing {
namespace {

template <typename T>
T OrThrow(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(std::string(result.status().message()));
  return *std::move(result);
}

void Add(Ledger::Sum& sum, const Ledger::Sum& more) {
  sum.bytes += more.bytes;
  sum.objects += more.objects;
  sum.variance += more.variance;
}

}  // namespace

HeapTarget::HeapTarget(const Argv& argv, const SpawnOptions& options) : Subprocess(argv, options) {
  Await("ready");
}

void HeapTarget::Send(const std::string& command) {
  ++commands_;
  Tell(command);
}

bool HeapTarget::IsDone() const {
  const bool was_running = running();
  if (out().find("done " + std::to_string(commands_) + ".") != std::string::npos) return true;
  if (!was_running) throw std::runtime_error("the target died: " + out() + err());
  return false;
}

void HeapTarget::Run(const std::string& command) {
  Send(command);
  WaitUntil(command, [&] { return IsDone(); });
}

std::string HeapTarget::Code() const {
  const ProcDir process = OrThrow(ProcDir::Open(pid()));
  const TargetMemory memory = OrThrow(TargetMemory::Open(process));
  const LoadedProgram program = OrThrow(InspectProgram(process, memory));
  std::string code;
  for (const EntryPoint& entry_point : program.entry_points) {
    const std::vector<uint8_t> bytes = memory.ReadBytes(entry_point.range);
    code.append(bytes.begin(), bytes.end());
  }
  return code;
}

void Ledger::Advance(MonoTime time) {
  if (time < time_ || time > Now()) throw std::runtime_error("an event is out of order");
  time_ = time;
}

void Ledger::OnAllocation(const HeapAllocation& allocation) {
  Advance(allocation.time);
  const Sum sum{allocation.bytes, allocation.objects,
                allocation.bytes * allocation.bytes * (1 - 1 / allocation.objects)};
  Add(total_[allocation.size], sum);
  if (allocation.address != 0 &&
      !live_.insert({allocation.address, {allocation.size, sum}}).second) {
    throw std::runtime_error("a live address was allocated again");
  }
  Example& example = last_[allocation.size];
  example.allocation = allocation;
  example.stack.assign(allocation.state.stack.begin(), allocation.state.stack.end());
  example.allocation.state.stack = example.stack;
  example.threads.insert(allocation.tid);
}

void Ledger::OnFree(MonoTime time, VirtualAddress address) {
  Advance(time);
  if (live_.erase(address) == 0) throw std::runtime_error("a block was freed that is not live");
}

Ledger::Sum Ledger::Total(std::optional<uint64_t> size) const {
  Sum sum;
  for (const auto& [each, more] : total_) {
    if (size.value_or(each) == each) Add(sum, more);
  }
  return sum;
}

Ledger::Sum Ledger::Live(std::optional<uint64_t> size) const {
  Sum sum;
  for (const auto& [address, block] : live_) {
    if (size.value_or(block.first) == block.first) Add(sum, block.second);
  }
  return sum;
}

Tracked::Tracked(pid_t pid, const HeapOptions& options)
    : Tracked(HeapTracker::Start(pid, options)) {
  WaitUntil("the hooks", [&] { return !tracker->status().is_delayed(); });
}

Tracked::Tracked(absl::StatusOr<std::unique_ptr<HeapTracker>> started)
    : tracker(OrThrow(std::move(started))) {}

void Tracked::Run(HeapTarget& target, const std::string& command) {
  target.Send(command);
  WaitUntil(command, [&] {
    const bool done = target.IsDone();
    Drain();
    return done;
  });
}

void Tracked::Await(HeapStatus::Phase phase) {
  WaitUntil("the tracker's phase", [&] {
    tracker->Refresh();
    const bool reached = tracker->status().phase == phase;
    Drain();
    return reached;
  });
}

std::string RefusalOf(pid_t pid, const HeapOptions& options) {
  const auto tracker = HeapTracker::Start(pid, options);
  if (!tracker.ok()) return std::string(tracker.status().message());
  const HeapStatus status = (*tracker)->status();
  return status.is_delayed() ? "delayed: " + status.delay : "tracked";
}

}  // namespace profd::testing
