#include "daemon/service/exporter.h"

#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>

#include <algorithm>

#include "daemon/log.h"
#include "daemon/trim_heap.h"
#include "export/formats/format.h"

namespace profd {
namespace {

constexpr auto kPause = std::chrono::seconds(1);

}  // namespace

void Exporter::SetSink(std::unique_ptr<Sink> sink, Duration every) {
  writer_.reset();
  if (!sink_) engine_.TakeEndedGroups();
  if (!sink_ || every != every_) next_due_ = Now() + every;
  sink_ = std::move(sink);
  every_ = every;
  if (sink_) writer_.emplace("profd-save", kPause, [this] { Poll(); });
}

void Exporter::Finish() {
  writer_.reset();
  if (!sink_) return;
  SaveEnded();
  Save(nullptr);
}

void Exporter::Poll() {
  SaveEnded();
  if (Now() < next_due_) return;
  next_due_ = std::max(next_due_ + every_, Now());
  Save(nullptr);
}

void Exporter::SaveEnded() {
  for (const auto& group : engine_.TakeEndedGroups()) {
    Save(group.get());
  }
}

std::vector<v1::Kind> Exporter::WatchedKinds() const {
  const v1::Settings settings = engine_.Settings();
  std::vector<v1::Kind> kinds = {v1::KIND_CPU};
  if (settings.off_cpu()) kinds.push_back(v1::KIND_WALL);
  if (settings.class_alloc()) kinds.push_back(v1::KIND_CLASS_ALLOC);
  return kinds;
}

void Exporter::Save(const ProcessGroup* ended) {
  const MonoTime now = Now();
  Sink::Batch batch{.time = absl::Now()};
  v1::FetchRequest request;
  if (ended != nullptr) {
    request.mutable_targets()->add_series(ended->pid);
    request.mutable_targets()->add_services(ended->service);
    batch.ended = {.service = ended->service, .pid = ended->pid};
  }
  // A kind that has been turned off stays, and gives nothing more once its last samples are saved.
  for (const v1::Kind kind : WatchedKinds()) saved_until_.try_emplace(kind);
  absl::Status status;
  for (auto& [kind, saved_until] : saved_until_) {
    request.set_kind(kind);
    if (ended == nullptr) {
      request.mutable_filter()->set_from_ns(ToNanos(saved_until));
      request.mutable_filter()->set_to_ns(ToNanos(now));
    }
    const absl::Status written = Write(request, batch);
    if (written.ok() && ended == nullptr) saved_until = now;
    status.Update(written);
  }
  // What is live is the same whatever the interval. This fails unless a heap is tracked.
  request.set_kind(v1::KIND_NATIVE_ALLOC);
  request.clear_filter();
  if (status.ok()) Write(request, batch).IgnoreError();

  TrimHeap();

  const bool was_failing = std::exchange(failing_, !status.ok());
  const std::string problem =
      absl::StrCat(status.message(), ". Samples wait in the buffer until that is mended");
  if (failing_ && !was_failing) Log(absl::Status(status.code(), problem));
  engine_.Advise(topic_, failing_ ? "Profiles are not being saved: " + problem + "." : "");
}

absl::Status Exporter::Write(v1::FetchRequest request, const Sink::Batch& batch) {
  FitShape(Format::kSaved, request.kind(), {}, *request.mutable_shape());
  const absl::StatusOr<v1::Profile> profile = engine_.FetchStored(request);
  if (absl::IsNotFound(profile.status())) return absl::OkStatus();
  RETURN_IF_ERROR(profile.status());
  if (profile->header().sample_count() == 0) return absl::OkStatus();
  return sink_->Write(*profile, batch);
}

}  // namespace profd
