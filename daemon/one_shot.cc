#include "daemon/one_shot.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <poll.h>

#include <algorithm>

#include "base/io/unix_socket.h"
#include "base/units.h"
#include "cli/client/client.h"
#include "collector/live_host.h"
#include "daemon/final_profile.h"
#include "daemon/log.h"
#include "daemon/prepare_process.h"
#include "daemon/service/discovery.h"
#include "profile/weight.h"

namespace profd {
namespace {

class UntilSignalled final : public FetchObserver {
 public:
  bool has_seen_enough() const override {
    pollfd pending{.fd = signals_.get(), .events = POLLIN};
    return poll(&pending, 1, 0) > 0;
  }

 private:
  const ScopedFd signals_ = PrepareProcess(/*reloads=*/false);
};

// A heap has one tracker at a time. So if a daemon tracks all of these, the profile is its to give.
// Returns its socket.
absl::StatusOr<std::optional<std::string>> FindTracker(const Options& options,
                                                       const std::vector<pid_t>& pids) {
  const bool names_interval =
      std::ranges::count(options.flags, "alloc-interval", &Assignment::name) > 0;
  for (const std::string& socket :
       options.socket == DefaultSocketPath() ? SocketSearchPaths() : std::vector{options.socket}) {
    const auto daemon = Client::Connect({.socket = socket, .wait_for_start = Duration()});
    if (!daemon.ok()) continue;
    const v1::GetStatusResponse status = (*daemon)->GetStatus().value_or(v1::GetStatusResponse());
    std::vector<uint64_t> intervals;
    for (const v1::Target& it : status.targets()) {
      const bool is_tracked =
          it.has_heap() && it.state() == v1::Target::RUNNING &&
          (it.heap().state() == v1::Heap::WAITING || it.heap().state() == v1::Heap::TRACKING);
      if (is_tracked && std::ranges::count(pids, it.pid()) > 0) {
        intervals.push_back(it.heap().allocations().interval_bytes());
      }
    }
    if (intervals.size() < pids.size()) continue;
    for (const uint64_t interval : intervals) {
      if (!names_interval || interval == options.engine.heap.interval) continue;
      return absl::FailedPreconditionError(absl::StrCat(
          "the daemon at ", socket, " is tracking this heap, with a sample every ",
          FormatSize(interval), ". Leave out --alloc-interval to take the profile from there"));
    }
    return socket;
  }
  return std::nullopt;
}

class OneShot {
 public:
  OneShot(const Options& options, Engine& engine, FetchObserver& observer)
      : options_(options), engine_(engine), observer_(observer), discovery_(engine) {}
  OneShot(const OneShot&) = delete;
  OneShot& operator=(const OneShot&) = delete;
  ~OneShot() {
    discovery_.Stop();
    engine_.DetachAll();
  }

  absl::StatusOr<v1::Profile> Take() {
    v1::FetchRequest request = options_.profile;
    RETURN_IF_ERROR(Attach());
    if (request.kind() == v1::KIND_NATIVE_ALLOC && options_.selectors.empty()) {
      ASSIGN_OR_RETURN(const std::optional<std::string> tracker, FindTracker(options_, pids_));
      if (tracker) return TakeFrom(*tracker, std::move(request));
    }
    RETURN_IF_ERROR(TurnOn(request));
    request.mutable_filter()->set_from_ns(ToNanos(Begin()));
    request.set_duration_ns(options_.duration->count());
    ASSIGN_OR_RETURN(v1::Profile profile, engine_.Fetch(request, {}, observer_));
    NoteThatNoDaemonStays(*profile.mutable_header());
    return profile;
  }

 private:
  absl::Status Attach() {
    for (const pid_t id : options_.pids) {
      ASSIGN_OR_RETURN(const v1::AttachResponse attached, engine_.AttachOwn(id));
      const v1::Target& target = attached.target();
      if (std::ranges::count(pids_, target.pid()) == 0) pids_.push_back(target.pid());
      if (attached.already_attached()) continue;
      names_.push_back(DescribeAttached(attached));
    }
    if (options_.selectors.empty()) return {};
    discovery_.Select(options_.selectors);
    names_.push_back(discovery_.Describe());
    if (engine_.any_running()) return {};
    return absl::NotFoundError(absl::StrCat("no process that matches ",
                                            Selector(options_.selectors).ToString(),
                                            " can be sampled. See what runs with `pgrep -a NAME`"));
  }

  // After the attach and before the window, so that a refusal is an error and no time is missed.
  absl::Status TurnOn(const v1::FetchRequest& request) {
    const v1::Kind kind = request.kind();
    if (kind == v1::KIND_EVENT) return engine_.KeepWatching(request);
    v1::SetRequest settings;
    settings.set_off_cpu(HasWaits(kind));
    settings.set_native_alloc(kind == v1::KIND_NATIVE_ALLOC);
    return engine_.Set(settings, {}).status();
  }

  // Returns the start of the window.
  MonoTime Begin() const {
    const MonoTime now = Now();
    Log(absl::StrCat("ready, watching ", absl::StrJoin(names_, ", "), " for ",
                     FormatDuration(*options_.duration), "; Ctrl-C ends that sooner"));
    return now;
  }

  absl::StatusOr<v1::Profile> TakeFrom(const std::string& socket, v1::FetchRequest request) {
    Log("the daemon at " + socket + " tracks this heap, so the profile comes from there");
    v1::Filter& filter = *request.mutable_filter();
    filter.mutable_pids()->Add(pids_.begin(), pids_.end());
    filter.set_no_children(true);
    const MonoTime start = Begin();
    RETURN_IF_ERROR(engine_.Wait(*options_.duration, observer_).status());
    filter.set_from_ns(ToNanos(start));
    filter.set_to_ns(ToNanos(std::min(Now(), start + *options_.duration)));
    // The daemon would have dropped a connection that was idle for the whole window.
    ASSIGN_OR_RETURN(const std::unique_ptr<Client> tracker, Client::Connect({.socket = socket}));
    return tracker->Fetch(request, [](const std::string& /*notice*/, Duration /*wait*/) {});
  }

  const Options& options_;
  Engine& engine_;
  FetchObserver& observer_;
  Discovery discovery_;
  // The processes that --pid names, and all the targets in words.
  std::vector<pid_t> pids_;
  std::vector<std::string> names_;
};

}  // namespace

absl::Status ProfileOnce(const Options& options) {
  UntilSignalled observer;
  EngineOptions cpu_only = options.engine;
  cpu_only.native_alloc = cpu_only.off_cpu = false;
  ASSIGN_OR_RETURN(const std::unique_ptr<Engine> engine, Engine::Create(cpu_only, LiveHost()));
  // The targets are let go before a slow reader of the output can hold profd up.
  ASSIGN_OR_RETURN(const v1::Profile profile, OneShot(options, *engine, observer).Take());
  return WriteFinalProfile(profile, options.output, STDOUT_FILENO);
}

}  // namespace profd
