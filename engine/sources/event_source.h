#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/sources/sample_rate.h"
#include "engine/sources/source.h"
#include "profile/store/loss_log.h"

namespace profd {

// One perf event other than the clock, such as page faults.
class EventSource final : public Source, private TargetObserver {
 public:
  // `name` is perf's.
  EventSource(const SourceContext& context, std::string name)
      : context_(context), name_(std::move(name)), log_(context.recorder.NewLog()) {
    context.targets.AddObserver(*this);
  }

  bool Serves(const v1::FetchRequest& request) const override {
    return request.kind() == v1::KIND_EVENT && request.event() == name_;
  }
  absl::StatusOr<Lease> Enable(const v1::FetchRequest& request, const Scope& scope,
                               Duration duration) override;
  absl::Status KeepOn(const v1::FetchRequest& request) override;
  Duration Poll() override;
  void KeepHouse(MonoTime now) override;
  void Flush() override { KeepHouse(context_.Now()); }
  Plan PlanCapture(const v1::FetchRequest& request) override;
  absl::Status Complete(const v1::FetchRequest& request, const Selection& selection,
                        Capture& capture) override;

 private:
  struct Stream;

  // What is known of one process group since its events were last turned on.
  struct Group {
    std::weak_ptr<Quota> quota;
    std::vector<std::weak_ptr<Stream>> streams;
    // As in EventRequest.
    uint64_t period = 0;
    SampleRate rate;
    uint64_t counted_by_closed_streams = 0;
    uint64_t sampled = 0;
    std::map<pid_t, absl::Status> refusals;
  };

  struct Watched {
    // A child's events are copies of an ancestor's, and end when those are closed.
    std::vector<std::shared_ptr<Stream>> streams;
    // Every child that starts from now on has them.
    MonoTime since;
    std::optional<Owner> owner;
  };

  void OnStart(Target& target, const Target* parent) override;
  void OnExec(const Target& previous, Target& next) override;
  void OnEnd(Target& target) override { watched_.erase(target.facts().key); }

  absl::Status Add(const Scope& scope);
  void Remove(const Scope& scope);
  bool IsWanted(Target& target) const;
  // Opens the events of as many unopened processes as fit between two drains. False if any is left.
  bool OpenSome();
  // It fails if the scope has running targets, and none is sampled.
  absl::Status CheckAnyIsWatched(const Scope& scope);
  bool Open(Target& target);
  void Reopen(const absl::flat_hash_set<const Group*>& groups);
  void Record(Group& group, const SampleEvent& sample, uint64_t count);
  void AddNotes(const Group& group, pid_t pid, Capture& capture) const;

  const SourceContext& context_;
  const std::string name_;
  SampleLog& log_;
  const Scope everything_;
  std::vector<const Scope*> scopes_;
  absl::flat_hash_map<QuotaId, std::shared_ptr<Group>> groups_;
  absl::flat_hash_map<ProcessKey, Watched> watched_;
  std::deque<pid_t> unopened_;
  // The kernel does not say whose samples it lost, nor of which event.
  LossLog losses_;
  bool misses_kernel_ = false;
};

}  // namespace profd
