#pragma once

#include <deque>
#include <vector>

#include "engine/record/kernel_frames.h"
#include "engine/record/pipeline.h"
#include "engine/record/stack_walker.h"
#include "profile/store/sample_store.h"
#include "profile/store/watch_log.h"

namespace profd {

// The samples of one kind. Each kind has its own, so that a flood of one cannot evict another.
struct SampleLog {
  SampleStore store;
  // For a kind that is sampled only on request.
  WatchLog watched;
  absl::flat_hash_map<ProcessKey, MonoTime> last_stored;
  // The store's size when the buffer was last divided.
  size_t divided_at_bytes = 0;

  std::vector<TimeRange> RoundsOf(const Target& target) const {
    const std::span<const TimeRange> rounds = watched.RoundsOf(target.facts().key);
    return {rounds.begin(), rounds.end()};
  }
};

class CpuSampleListener {
 public:
  virtual ~CpuSampleListener() = default;
  virtual void OnCpuSample(Target& target, const NewSample& sample) = 0;
};

// A sample that brings its own weight. None is ever passed over, but a group that is far over its
// quota loses their stacks.
struct WeightedSample {
  const SampleContext& context;
  MonoTime time;
  // If it is null or has no program counter, `stand_in` is the whole stack.
  const ThreadState* state = nullptr;
  StoredFrame::Marker stand_in = StoredFrame::Marker::kDropped;
  std::span<const uint64_t> kernel_stack;
  // As in SampleEvent.
  Bytes probe;
  // How many of its innermost frames to leave out, so that the code that asked is the leaf.
  size_t skipped_frames = 0;
  std::optional<Allocation> allocation;
  std::optional<uint64_t> count;
};

// The hot path: unwinds a sample and stores its frames. The logs share the buffer equally, but
// what one does not need goes to the others. Owned by the ingest thread, which other threads may
// help to unwind CPU samples.
class Recorder {
 public:
  Recorder(const Host& host, size_t buffer_bytes, size_t depth, bool continue_stacks);

  // It lasts as long as the recorder.
  SampleLog& NewLog() { return logs_.emplace_back(SampleLog{SampleStore(buffer_bytes_)}); }
  const SampleLog& cpu_log() const { return logs_.front(); }

  // The sample's stacks must last, and the target must stay as it is, until the next Flush. No
  // other call may come before that.
  void Enqueue(Target& target, const SampleEvent& sample);
  void Flush();

  // Returns what was stored, which is valid until the next call.
  NewSample Record(SampleLog& log, Target& target, const WeightedSample& sample);
  // For a stack that has been walked already.
  void Add(SampleLog& log, const NewSample& sample);

  void AddListener(CpuSampleListener& listener) { listeners_.push_back(&listener); }
  void RemoveListener(CpuSampleListener& listener) { std::erase(listeners_, &listener); }

  // How many threads unwind CPU samples, this one included.
  size_t workers() const { return pipeline_.workers(); }
  void SetWorkers(size_t workers);
  // What the ordinary walks among those have taken, in all workers together.
  Duration walk_time() const { return walk_time_; }

  // Drops the samples of every kind, and returns how many there were.
  uint64_t Clear(MonoTime now);

  // No store holds a sample of the group from before this.
  MonoTime OldestSample(GroupKey group) const;
  // Whether any store may still hold a sample of the target.
  bool Holds(const TargetFacts& target) const;
  void Forget(ProcessKey process);
  void KeepHistories(const absl::flat_hash_set<GroupKey>& known);
  size_t stored_bytes() const;
  // CPU samples that were recorded with a lost tag.
  uint64_t unknown_tags() const { return unknown_tags_; }
  size_t depth() const { return walker_.depth(); }
  void set_depth(size_t depth) { walker_.set_depth(depth); }
  StackWalker& walker() { return walker_; }
  const std::shared_ptr<NamedKernelFrames>& kernel_frames() const { return kernel_frames_; }

 private:
  // Few enough to stay in the CPU's cache, and to keep several workers busy.
  static constexpr size_t kUsualChunk = 32;
  // Each chunk with generated code reads the target's memory, which costs more than the cache
  // saves.
  static constexpr size_t kLargestChunk = 192;

  struct Chunk {
    std::vector<QueuedSample> room = std::vector<QueuedSample>(kLargestChunk);
    size_t size = 0;

    std::span<QueuedSample> samples() { return std::span(room).first(size); }
  };

  void DivideBuffer();
  void Finish(Chunk& chunk);
  void Finish(QueuedSample& queued);
  void SetFrames(std::span<const uint64_t> kernel_stack,
                 std::span<const VirtualAddress> user_stack);
  void Store(SampleLog& log, Target& target, const NewSample& sample, const Walk& walk);

  const Clock& clock_;
  ThreadChecker thread_;
  const size_t buffer_bytes_;
  std::deque<SampleLog> logs_;
  uint64_t unknown_tags_ = 0;
  StackWalker walker_;
  const std::shared_ptr<NamedKernelFrames> kernel_frames_ = std::make_shared<NamedKernelFrames>();
  std::vector<CpuSampleListener*> listeners_;
  // Of the sample that is being stored.
  std::vector<VirtualAddress> addresses_;
  std::vector<StoredFrame> frames_;
  Duration walk_time_{};
  std::vector<Chunk> chunks_{1};
  Pipeline pipeline_;
};

}  // namespace profd
