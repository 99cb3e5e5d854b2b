#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <memory>
#include <optional>

#include "collector/proc/proc_dir.h"
#include "collector/tags/allocation_reader.h"
#include "collector/tags/code_reader.h"
#include "collector/tags/tag_reader.h"
#include "profile/store/segment.h"
#include "symbolizer/jit/code_timeline.h"

namespace profd {

// Gives one program's samples the tags that it set through the SDK, and its code timeline the code
// that it published. Owned by the ingest thread.
class SdkFollower {
 public:
  SdkFollower(std::shared_ptr<const ProcDir> process, SdkSegment segment,
              std::shared_ptr<CodeTimeline> timeline);

  // Takes in the code that came and went, and keeps the program logging. Call it every second.
  void Poll();

  // Sets the tags and the task of the thread `context.tid`. False if any was lost.
  bool Tag(SampleContext& context, MonoTime time);
  // Learns a thread's id in its pid namespace while it can still be asked.
  void StartThread(pid_t tid);
  void ForgetThread(pid_t tid) { inner_tids_.erase(tid); }

  // Delivers the objects that the program reported before `until`, sampled once in `interval` bytes
  // on average. An interval of 0 stops the sampling.
  void DrainObjects(MonoTime until, uint64_t interval,
                    absl::FunctionRef<void(const ClassAllocation&)> deliver);
  // For a delivered object: its thread in profd's pid namespace, and its class and tags.
  std::optional<pid_t> ThreadOf(const ClassAllocation& object);
  void Describe(const ClassAllocation& object, SampleContext& context);

  // The range of the code that held `pc` at `time`, if it has moved or been retired since.
  AddressRange ReplacedCodeAt(VirtualAddress pc, MonoTime time);

  bool has_published_code() const { return last_event_ != MonoTime(); }
  // Whether the program ever stopped sampling objects because they were drained too late.
  bool missed_objects() const { return missed_objects_; }
  uint64_t lost_code() const { return code_.lost() + refused_code_; }

 private:
  struct LiveCode {
    VirtualAddress end;
    uint64_t id;
  };

  std::optional<pid_t> InnerTid(pid_t tid);
  void Apply(ThreadTags tags, SampleContext& context);
  void Load(SdkCodeEvent& event);
  void Retire(const SdkCodeEvent& event);

  std::shared_ptr<const ProcDir> process_;
  bool shares_pid_namespace_;
  absl::flat_hash_map<pid_t, std::optional<pid_t>> inner_tids_;
  SdkSegment segment_;
  TagReader tags_{segment_};
  CodeReader code_{segment_};
  std::optional<AllocationReader> objects_;
  std::shared_ptr<CodeTimeline> timeline_;
  // By start. Code that was overwritten may be retired later, which must not end its successor.
  absl::btree_map<VirtualAddress, LiveCode> live_;
  MonoTime polled_at_;
  MonoTime last_event_;
  uint64_t refused_code_ = 0;
  bool missed_objects_ = false;
};

}  // namespace profd
