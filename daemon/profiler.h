#pragma once

#include <memory>
#include <mutex>

#include "daemon/fetch_window.h"
#include "daemon/heap_control.h"
#include "daemon/ingest_thread.h"
#include "daemon/options.h"
#include "proto/service.pb.h"

namespace profd {

// The calls of the API, without its transport. Thread-safe.
class Profiler {
 public:
  static absl::StatusOr<std::unique_ptr<Profiler>> Create(const ProfilerOptions& options);

  // If heaps are tracked and this one is refused, the process is attached all the same, and the
  // target says why.
  absl::StatusOr<v1::AttachResponse> Attach(pid_t id);
  // For a command that is held before its exec.
  absl::Status AttachAtLaunch(pid_t pid, const std::string& command);
  absl::Status Detach(pid_t id);
  // Returns whether there was any target.
  bool DetachAll();
  uint64_t Clear();
  absl::StatusOr<v1::SetResponse> Set(const v1::SetRequest& request);
  v1::GetStatusResponse Status();
  absl::StatusOr<v1::GetStacksResponse> Stacks(const v1::GetStacksRequest& request);

  absl::StatusOr<v1::Profile> Fetch(const v1::FetchRequest& request, FetchObserver& observer);
  // What is stored now. It turns nothing on, and waits for nothing.
  absl::StatusOr<v1::Profile> Build(const v1::FetchRequest& request, TimeRange window = {});

  int targets_ended_fd() const { return ingest_.targets_ended_fd(); }

 private:
  Profiler(std::unique_ptr<Ingest> ingest, const HeapOptions& heap_options)
      : ingest_(std::move(ingest)), heaps_(ingest_, heap_options) {}

  v1::Settings Settings();
  // Turn on what the kind needs, and return the window that passed meanwhile.
  absl::StatusOr<TimeRange> WatchHeaps(const v1::FetchRequest& request, FetchObserver& observer);
  absl::StatusOr<TimeRange> WatchClasses(const v1::FetchRequest& request, FetchObserver& observer);
  absl::StatusOr<TimeRange> WatchWaits(const v1::FetchRequest& request, FetchObserver& observer);
  absl::StatusOr<TimeRange> WatchAsAsked(const v1::FetchRequest& request, FetchObserver& observer);

  const MonoTime started_ = Now();
  IngestThread ingest_;
  HeapControl heaps_;
  // One profile is built at a time, which bounds the memory and the CPU that fetches take.
  std::mutex building_;
};

}  // namespace profd
