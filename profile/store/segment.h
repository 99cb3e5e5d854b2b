#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>
#include <sys/types.h>

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/clock.h"
#include "base/thread_state.h"
#include "profile/store/stack_tree.h"

namespace profd {

// Stands for one program in one process, and is never used again.
enum class ProcessKey : uint64_t {};

// The values are those of profd.v1.Context.State.
enum class RunState : uint8_t { kRunning, kBlocked, kPreempted };

// Stands for the processes that get one share of a store between them.
enum class GroupKey : uint64_t {};

// What many samples share, apart from their stack.
struct SampleContext {
  ProcessKey process{};
  GroupKey group{};
  pid_t tid = 0;
  Duration period{};
  std::string thread_name;
  // Empty if it is to be inferred from the stack.
  std::string vm_tag;
  std::string vm_entry;
  // Empty for the defaults.
  std::string user_tag;
  std::string task;
  std::string class_name;
  RunState state = RunState::kRunning;

  // Only whose it is, without tags or a period.
  SampleContext OfThreadAlone() const {
    return {.process = process, .group = group, .tid = tid, .thread_name = thread_name};
  }

  bool operator==(const SampleContext&) const = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const SampleContext& context) {
    return Hash::combine(std::move(hash), context.process, context.tid, context.thread_name,
                         context.vm_tag, context.vm_entry, context.user_tag, context.class_name);
  }
};

struct StoredSample {
  MonoTime time;
  uint32_t stack;
  uint32_t context : 23;
  bool continued : 1;
  WalkEnd end : 8;
};
static_assert(sizeof(StoredSample) == 16);

// What an allocation sample stands for.
struct Allocation {
  uint64_t bytes = 0;
  double objects = 0;
  // 0 if unknown.
  VirtualAddress address = 0;
};

// A sample on its way into a store.
struct NewSample {
  const SampleContext& context;
  MonoTime time;
  // The leaf first. Not empty.
  std::span<const StoredFrame> frames;
  WalkEnd end = WalkEnd::kComplete;
  // In one store, either all samples have one of these or none has.
  std::optional<Allocation> allocation;
  // The part of its thread's time that it stands for, which lies near `time`.
  std::optional<TimeRange> span;
  // Whether its outer frames come from beyond the copy of the stack.
  bool continued = false;
  // How many events it stands for. In one store, either all samples have this or none has.
  std::optional<uint64_t> count;
};

// A run of samples in time order, with the stacks and contexts that they use. It refers to nothing
// outside itself, so it is shared with a fetch or dropped as a whole.
struct Segment {
  std::vector<StoredSample> samples;
  // Each has one for each sample, or none.
  std::vector<Allocation> allocations;
  std::vector<TimeRange> spans;
  std::vector<uint64_t> counts;
  std::vector<SampleContext> contexts;
  // The outermost node of each stack is not a frame: it holds the ProcessKey, so that
  // no node is shared between address spaces.
  StackTree stacks;
};

// Oldest first.
using Snapshot = std::vector<std::shared_ptr<const Segment>>;

// Fills one segment after another.
class SegmentWriter {
 public:
  void Add(const NewSample& sample);
  // Adds those of a later segment's samples whose group is wanted.
  void Copy(const Segment& from, absl::FunctionRef<bool(GroupKey)> wanted);

  // The segment so far.
  const Segment& segment() const { return segment_; }
  // The memory that a copy of it takes.
  size_t bytes() const;
  // The memory that the writer holds, with its indexes and spare room.
  size_t reserved_bytes() const;

  // Starts an empty segment.
  void Reset();

 private:
  static constexpr size_t kRecentThreads = 61;

  uint32_t Intern(const SampleContext& context);
  void Append(StoredSample sample);

  Segment segment_;
  StackInterner stacks_;
  absl::flat_hash_map<SampleContext, uint32_t> contexts_;
  size_t context_bytes_ = 0;
  // By thread id. A thread's next sample mostly has the same, which then needs no search.
  std::array<uint32_t, kRecentThreads> recent_contexts_{};
};

}  // namespace profd
