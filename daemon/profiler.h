#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <mutex>

#include "daemon/ingest_thread.h"
#include "daemon/options.h"
#include "proto/service.pb.h"

namespace profd {

// The calls of the API, without its transport. Thread-safe.
class Profiler {
 public:
  static absl::StatusOr<std::unique_ptr<Profiler>> Create(const ProfilerOptions& options);

  // A `held` process is a command that has yet to exec.
  absl::StatusOr<v1::AttachResponse> Attach(pid_t id, bool held = false);
  absl::Status Detach(pid_t id);
  // Returns whether there was any target.
  bool DetachAll();
  uint64_t Clear();
  absl::StatusOr<v1::Settings> Set(const v1::SetRequest& request);
  v1::GetStatusResponse Status();

  // `cancelled` is asked now and then while the window is in the future.
  absl::StatusOr<v1::Profile> Fetch(const v1::FetchRequest& request,
                                    absl::FunctionRef<bool()> cancelled);

  int targets_ended_fd() const { return ingest_.targets_ended_fd(); }

 private:
  explicit Profiler(std::unique_ptr<Ingest> ingest) : ingest_(std::move(ingest)) {}

  absl::StatusOr<TimeRange> AwaitWindow(const v1::FetchRequest& request,
                                        absl::FunctionRef<bool()> cancelled);

  const MonoTime started_ = Now();
  IngestThread ingest_;
  // One profile is built at a time, which bounds the memory and the CPU that fetches take.
  std::mutex building_;
};

}  // namespace profd
