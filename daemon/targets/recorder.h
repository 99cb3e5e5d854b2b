#pragma once

#include <array>
#include <vector>

#include "daemon/targets/kernel_frames.h"
#include "daemon/targets/pipeline.h"
#include "daemon/targets/stack_walker.h"
#include "profile/store/sample_store.h"
#include "profile/store/time_sheet.h"
#include "profile/store/watch_log.h"

namespace profd {

// The one frame of a sample that has no user stack.
inline constexpr VirtualAddress kNoUserStackFrame = 0;
// The one frame of a sample that stands for allocation samples that were dropped.
inline constexpr VirtualAddress kDroppedFrame = 1;
// The one frame of time that was measured while no stack was seen.
inline constexpr VirtualAddress kUnsampledFrame = 2;

// The values are those of profd.v1.Kind. An off-CPU profile is a part of the wall samples.
enum class SampleKind { kCpu, kNativeAlloc, kClassAlloc, kWall };

class CpuSampleListener {
 public:
  virtual ~CpuSampleListener() = default;
  virtual void OnCpuSample(Target& target, const NewSample& sample) = 0;
};

struct AllocationSample {
  SampleKind kind;
  const SampleContext& context;
  MonoTime time;
  // Null if it stands for samples that were dropped.
  const ThreadState* state;
  Allocation allocation;
  // How many of its innermost frames to leave out, so that the code that asked is the leaf.
  size_t allocator_frames = 0;
};

// The hot path: unwinds a sample and stores its addresses. Each kind has a store of its own, so a
// flood of one cannot evict another; those in use share the buffer equally.
// Owned by the ingest thread, which other threads may help to unwind CPU samples.
class Recorder {
 public:
  Recorder(size_t buffer_bytes, size_t depth, bool continue_stacks);

  // The sample's stacks must last, and the target must stay as it is, until the next Settle. No
  // other call may come before that.
  void Enqueue(Target& target, const SampleEvent& sample);
  void Settle();

  // Returns what was stored, which is valid until the next call.
  NewSample Record(Target& target, const AllocationSample& sample);
  void Record(const TimeSheet::Entry& entry);

  void AddListener(CpuSampleListener& listener) { listeners_.push_back(&listener); }
  void RemoveListener(CpuSampleListener& listener) { std::erase(listeners_, &listener); }

  // How many threads unwind CPU samples, this one included.
  size_t lanes() const { return pipeline_.lanes(); }
  void SetLanes(size_t lanes);
  // What the ordinary walks among those have taken, in all lanes together.
  Duration walk_time() const { return walk_time_; }

  // Drops the samples of every kind, and returns how many there were.
  uint64_t Clear(MonoTime now);

  const SampleStore& store(SampleKind kind) const { return stores_[static_cast<size_t>(kind)]; }
  // For waits and for classes.
  WatchLog& watch_log(SampleKind kind) { return watch_logs_[static_cast<size_t>(kind)]; }
  const WatchLog& watch_log(SampleKind kind) const {
    return watch_logs_[static_cast<size_t>(kind)];
  }
  // No store holds a sample of the series from before this.
  MonoTime OldestSample(SeriesKey series) const;
  // Whether any store may still hold a sample of the target.
  bool Holds(const TargetFacts& target) const;
  void Forget(ProcessKey process);
  void KeepHistories(const absl::flat_hash_set<SeriesKey>& known);
  size_t stored_bytes() const;
  // CPU samples that were recorded with a lost tag.
  uint64_t unknown_tags() const { return unknown_tags_; }
  size_t depth() const { return walker_.depth(); }
  void set_depth(size_t depth) { walker_.set_depth(depth); }
  StackWalker& walker() { return walker_; }
  const std::shared_ptr<NamedKernelFrames>& kernel_frames() const { return kernel_frames_; }

 private:
  // Few enough to stay in the CPU's cache, and to keep several lanes busy.
  static constexpr size_t kUsualChunk = 32;
  // Each chunk with generated code reads the target's memory, which costs more than the cache
  // saves.
  static constexpr size_t kLargestChunk = 192;

  struct Chunk {
    std::vector<QueuedSample> room = std::vector<QueuedSample>(kLargestChunk);
    size_t size = 0;

    std::span<QueuedSample> samples() { return std::span(room).first(size); }
  };

  void Finish(Chunk& chunk);
  void Finish(QueuedSample& queued);
  void AddKernelFrames(std::span<const uint64_t> stack, std::vector<VirtualAddress>& frames) const;
  SampleStore& Add(SampleKind kind, const NewSample& sample);
  void Store(SampleKind kind, Target& target, const NewSample& sample, const Walk& walk);

  const size_t buffer_bytes_;
  std::array<SampleStore, 4> stores_;
  std::array<WatchLog, 4> watch_logs_;
  // By SampleKind.
  absl::flat_hash_map<ProcessKey, std::array<MonoTime, 4>> last_stored_;
  uint64_t unknown_tags_ = 0;
  StackWalker walker_;
  const std::shared_ptr<NamedKernelFrames> kernel_frames_ = std::make_shared<NamedKernelFrames>();
  std::vector<CpuSampleListener*> listeners_;
  std::vector<VirtualAddress> frames_;
  Duration walk_time_{};
  std::vector<Chunk> chunks_{1};
  Pipeline pipeline_;
};

}  // namespace profd
