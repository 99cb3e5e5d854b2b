#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "engine/ingest_thread.h"
#include "engine/query/capture.h"
#include "engine/query/coverage.h"
#include "engine/query/scope.h"
#include "proto/service.pb.h"

namespace profd {

// What sources work with. It outlives them.
struct SourceContext {
  IngestThread& thread;
  Sampler& sampler;
  TargetTable& targets;
  Recorder& recorder;

  MonoTime Now() const { return thread.clock().Now(); }
};

// Where the samples of one kind of profile come from. A source records them in a log of its own,
// and says what a fetch needs to know of them. All but Enable is called on the ingest thread.
class Source {
 public:
  // What a call has turned on.
  struct Lease {
    // A sentence for the user. Empty if it was on already.
    std::string notice;
    // If it is set, its end turns that off again.
    std::shared_ptr<void> hold;
  };

  // How a fetch cuts its window to what the source has seen.
  struct Plan {
    // Null if its samples never age out. Complete then supplies them.
    const SampleStore* store = nullptr;
    // As Coverage::Add takes them.
    std::function<std::optional<std::vector<TimeRange>>(Target&)> rounds_of;
    Coverage::Rounds rounds = Coverage::Rounds::kLatest;
    // Whether its samples have the tags that a VM itself keeps.
    bool has_vm_tags = false;
  };

  struct Selection {
    // In the order of the capture's.
    std::vector<Target*> targets;
    // Before it was cut to what was watched.
    TimeRange window;
  };

  virtual ~Source() = default;

  virtual bool Serves(const v1::FetchRequest& request) const = 0;

  // Has the scope's targets sampled, for a fetch that will watch for `duration`. It runs on the
  // caller's thread, and may be slow. `scope` outlasts the result.
  virtual absl::StatusOr<Lease> Enable(const v1::FetchRequest& /*request*/, const Scope& /*scope*/,
                                       Duration /*duration*/) {
    return Lease();
  }
  // Has all targets sampled from now on, if no setting does that.
  virtual absl::Status KeepOn(const v1::FetchRequest& /*request*/) { return {}; }
  // Takes the fields that are its own, and reports them.
  virtual absl::Status Configure(const v1::SetRequest& /*request*/) { return {}; }
  virtual void DescribeSettings(v1::Settings& /*settings*/) const {}

  // Called after each batch of events. Returns how long the next batch may wait.
  virtual Duration Poll() { return Duration::max(); }
  // Called about once a second.
  virtual void KeepHouse(MonoTime /*now*/) {}
  // Records what it still holds back.
  virtual void Flush() {}
  // The logs have been emptied.
  virtual void OnClear(MonoTime /*now*/) {}

  virtual Plan PlanCapture(const v1::FetchRequest& request) = 0;
  // Fills in the header and the notes.
  virtual absl::Status Complete(const v1::FetchRequest& request, const Selection& selection,
                                Capture& capture) = 0;
  virtual void DescribeTarget(Target& /*target*/, v1::Target& /*out*/) {}

 protected:
  // For a Lease. Its end runs `release` on the ingest thread.
  static std::shared_ptr<void> Hold(IngestThread& thread, std::function<void()> release) {
    return {&thread, [release = std::move(release)](IngestThread* it) { it->Call(release); }};
  }
};

}  // namespace profd
