#include "collector/threads/blocked_thread.h"

#include "arch/machine.h"
#include "arch/system_calls.h"
#include "base/io/file.h"
#include "collector/proc/process_memory.h"

namespace profd {
namespace {

// A wait of a few microseconds is seldom caught at once, but such waits soon recur.
constexpr int kMaxAttempts = 6;

BlockedThread Describe(const WaitPoint& point) {
  BlockedThread thread{.system_call = SystemCallName(point.system_call)};
  const auto set = [&](Register name, uint64_t value) {
    thread.state.registers[name] = value;
    thread.known_registers |= uint32_t{1} << name;
  };
  set(kStackPointer, point.sp);
  set(kProgramCounter, point.pc);
  for (size_t i = 0; i < point.arguments.size() && point.system_call >= 0; ++i) {
    set(kSystemCallArguments[i], point.arguments[i]);
  }
  return thread;
}

absl::StatusOr<std::optional<BlockedThread>> ReadInto(std::span<uint8_t> room, ThreadFiles& thread,
                                                      SchedulerCounts counts, bool kernel_frames) {
  ASSIGN_OR_RETURN(const std::optional<WaitPoint> first, thread.Wait());
  if (!first) return std::optional<BlockedThread>();
  const auto has_not_run = [&] {
    const uint64_t before = counts.turns;
    counts = thread.Counts().value_or(SchedulerCounts());
    return counts.turns == before;
  };
  BlockedThread blocked;
  for (int attempt = 0; attempt < kMaxAttempts && !blocked.is_certain; ++attempt) {
    const std::optional<WaitPoint> point =
        attempt == 0 ? first : thread.Wait().value_or(std::nullopt);
    // Only a wait at the same place may stand in for the first, or long waits would be favoured.
    if (!point || point->sp != first->sp || point->pc != first->pc) {
      has_not_run();
      continue;
    }
    const size_t size = ProcessMemory(thread.tid()).Read(point->sp, room);
    const bool is_certain = has_not_run();
    blocked = Describe(*point);
    blocked.state.stack = room.first(size);
    blocked.state.stack_cut = size == room.size();
    blocked.is_certain = is_certain;
  }
  if (!blocked.is_certain) return std::optional(std::move(blocked));
  blocked.counts = counts;
  if (kernel_frames) {
    blocked.kernel_stack = thread.KernelStack();
    if (!has_not_run()) blocked.kernel_stack.clear();
  }
  return std::optional(std::move(blocked));
}

}  // namespace

BlockedThreadReader::BlockedThreadReader(bool kernel_frames)
    : kernel_frames_(kernel_frames && ReadFile("/proc/thread-self/stack").ok()) {}

absl::StatusOr<std::optional<BlockedThread>> BlockedThreadReader::Read(ThreadFiles& thread,
                                                                       SchedulerCounts counts,
                                                                       size_t stack_bytes) {
  if (stack_->size() < stack_bytes) stack_->resize(stack_bytes);
  auto blocked = thread.Guarded(
      [stack = stack_, stack_bytes, counts, kernel_frames = kernel_frames_](ThreadFiles& files) {
        return ReadInto(std::span(*stack).first(stack_bytes), files, counts, kernel_frames);
      });
  if (blocked) return *std::move(blocked);
  stack_ = std::make_shared<std::vector<uint8_t>>();
  return Stalled("thread " + std::to_string(thread.tid()));
}

}  // namespace profd
