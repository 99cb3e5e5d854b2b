#pragma once

#include <memory>
#include <vector>

#include "engine/attacher.h"
#include "engine/sources/heap/heap_source.h"
#include "engine/sources/waits/wait_source.h"

namespace profd {

// All that the ingest thread owns, and its loop. The calls are for that thread, unless they say
// otherwise.
class Ingest final : private IngestThread::Loop {
 public:
  // It starts the thread.
  Ingest(const EngineOptions& options, const Host& host, ChosenSampler sampler);
  ~Ingest() { thread_.Stop(); }

  // Returns a time up to which every sample and loss is recorded.
  MonoTime Sync() { return cpu_.Sync(); }
  // Returns how many samples were dropped.
  uint64_t Clear();
  absl::Status Configure(const v1::SetRequest& request);
  v1::Settings Settings() const;
  absl::StatusOr<Capture> TakeCapture(const v1::FetchRequest& request, TimeRange window,
                                      const Scope& scope);
  // Fills in what is quick to find out, and returns the targets that it has listed.
  std::vector<TargetView> Report(const Scope& scope, v1::GetStatusResponse& status);

  // Any thread may ask for these parts. The request must have passed CheckRequest.
  Source& SourceOf(const v1::FetchRequest& request) const;
  const SourceContext& context() const { return context_; }
  Attacher& attacher() { return attacher_; }
  HeapSource& heaps() { return heaps_; }
  WaitSource& waits() { return waits_; }

 private:
  std::optional<Duration> Tick() override;
  std::vector<int> WakeDescriptors() const override;
  void Update() override;
  bool any_running() const override { return targets_.any_running(); }

  void KeepHouse();
  void RefreshTitles(MonoTime now);

  const Clock& clock_;
  const size_t buffer_bytes_;
  IngestThread thread_{clock_};
  const std::unique_ptr<Sampler> sampler_;
  Recorder recorder_;
  TargetTable targets_;
  const SourceContext context_{thread_, *sampler_, targets_, recorder_};

  CpuSource cpu_;
  WaitSource waits_;
  HeapSource heaps_;
  // Those that nothing here needs to know by their type.
  const std::vector<std::unique_ptr<Source>> other_sources_;
  std::vector<Source*> sources_ = {&waits_, &cpu_, &heaps_};
  Attacher attacher_{context_, cpu_};

  MonoTime next_housekeeping_;
  MonoTime titles_refreshed_;
  MonoTime cleared_at_;
};

}  // namespace profd
