#include "engine/sources/waits/wait_source.h"

#include <absl/strings/str_cat.h>

#include "base/status.h"
#include "base/units.h"

namespace profd {

absl::StatusOr<Source::Lease> WaitSource::Enable(const v1::FetchRequest& /*request*/,
                                                 const Scope& scope, Duration duration) {
  return context_.thread.Call([&]() -> absl::StatusOr<Lease> {
    if (lasting_watch_) return Lease();
    ASSIGN_OR_RETURN(const WaitWatcher::WatchId id, watcher_.Add(scope));
    return Lease{"Watching where threads wait for " + FormatDuration(duration) + ".",
                 Hold(context_.thread, [this, id] { watcher_.Remove(id); })};
  });
}

absl::Status WaitSource::Configure(const v1::SetRequest& request) {
  if (!request.has_off_cpu() || request.off_cpu() == lasting_watch_.has_value()) return {};
  if (lasting_watch_) {
    watcher_.Remove(*std::exchange(lasting_watch_, std::nullopt));
  } else {
    ASSIGN_OR_RETURN(lasting_watch_, watcher_.Add(Scope()));
  }
  return {};
}

Duration WaitSource::Poll() {
  const std::optional<MonoTime> next = watcher_.Poll();
  return next ? *next - context_.Now() : Duration::max();
}

Source::Plan WaitSource::PlanCapture(const v1::FetchRequest& /*request*/) {
  return {.store = &log_.store,
          .rounds_of = [this](Target& target) { return log_.RoundsOf(target); },
          .has_vm_tags = true};
}

absl::Status WaitSource::Complete(const v1::FetchRequest& /*request*/,
                                  const Selection& /*selection*/, Capture& capture) {
  capture.explain_empty = [](const Capture& it) {
    return absl::StrCat(
        it.header.kind() == v1::KIND_WALL
            ? "Waits were not watched in this window."
            : "No thread waited in this window, or waits were not watched then.",
        " They are watched only on request: for a fetch with --duration, or from now on with "
        "`profctl set --off-cpu=on`.");
  };
  return {};
}

}  // namespace profd
