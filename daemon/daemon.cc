#include "daemon/daemon.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include <array>
#include <csignal>

#include "base/text.h"
#include "base/units.h"
#include "collector/live_host.h"
#include "daemon/access/peer.h"
#include "daemon/final_profile.h"
#include "daemon/log.h"
#include "daemon/prepare_process.h"
#include "daemon/service/systemd.h"
#include "daemon/settings/load_options.h"
#include "export/sinks/directory_sink.h"

namespace profd {
namespace {

// Only what the file changed, so that a reload leaves alone what `profctl set` did.
v1::SetRequest Changes(const EngineOptions& from, const EngineOptions& to) {
  v1::SetRequest request;
  if (to.sampler.period != from.sampler.period) request.set_period_ns(to.sampler.period.count());
  if (to.depth != from.depth) request.set_depth(to.depth);
  if (to.heap.interval != from.heap.interval) request.set_alloc_interval_bytes(to.heap.interval);
  if (to.off_cpu != from.off_cpu) request.set_off_cpu(to.off_cpu);
  if (to.native_alloc != from.native_alloc) request.set_native_alloc(to.native_alloc);
  return request;
}

// Null without --profile-dir.
absl::StatusOr<std::unique_ptr<Sink>> OpenProfileDir(const ProfileDirOptions& options) {
  if (options.path.empty()) return nullptr;
  RETURN_IF_ERROR(DirectorySink::Prepare(options.path));
  return std::make_unique<DirectorySink>(options.path, options.max_bytes);
}

}  // namespace

Daemon::Daemon(const Options& options, Command* command, std::unique_ptr<Listener> listener)
    : options_(options),
      command_(command),
      signals_(PrepareProcess(options.service || !options.config.empty())),
      listener_(std::move(listener)) {}

absl::Status Daemon::Start(ScopedFd http_socket) {
  ASSIGN_OR_RETURN(engine_, Engine::Create(options_.engine, LiveHost()));
  RETURN_IF_ERROR(engine_->KeepWatching(options_.profile));
  api_ = std::make_unique<Api>(*engine_);
  RETURN_IF_ERROR(server_.emplace(*api_).Listen(options_.tls));
  if (http_socket || !options_.http.address.empty()) {
    ASSIGN_OR_RETURN(http_, HttpServer::Start(*api_, options_.http, std::move(http_socket)));
  }
  ASSIGN_OR_RETURN(std::unique_ptr<Sink> sink, OpenProfileDir(options_.profile_dir));
  profile_dir_.emplace(*engine_, "profile-dir")
      .SetSink(std::move(sink), options_.profile_dir.every);
  ASSIGN_OR_RETURN(const std::string doing, AttachTargets());
  Log("ready, " + doing + "; listening at " + DescribeAddresses());
  NotifyManager("READY=1");
  return command_ != nullptr ? command_->Release() : absl::OkStatus();
}

absl::StatusOr<std::string> Daemon::AttachTargets() {
  std::vector<std::string> targets;
  for (const pid_t pid : options_.pids) {
    ASSIGN_OR_RETURN(const v1::AttachResponse attached, engine_->AttachOwn(pid));
    const v1::Target& target = attached.target();
    if (target.has_heap()) Warn(target.heap().refusal());
    if (attached.already_attached()) continue;
    targets.push_back(DescribeAttached(attached));
  }
  if (command_ != nullptr) {
    RETURN_IF_ERROR(engine_->AttachOwn(command_->pid(), AttachMode::kLaunched).status());
    targets.push_back(absl::StrCat("process ", command_->pid(), " (", options_.command[0], ")"));
  }
  discovery_.emplace(*engine_).Select(options_.selectors);
  if (!options_.selectors.empty()) targets.push_back(discovery_->Describe());
  if (targets.empty()) return "waiting for `profctl attach PID`";
  return absl::StrCat("sampling ", absl::StrJoin(targets, ", "), " every ",
                      FormatDuration(options_.engine.sampler.period));
}

std::string Daemon::DescribeAddresses() const {
  std::string addresses = listener_->path();
  if (!server_->tls_address().empty()) addresses += ", tls://" + server_->tls_address();
  if (http_ != nullptr) addresses += ", http://" + http_->address();
  return addresses;
}

absl::StatusOr<int> Daemon::Serve() {
  const bool command_ended = Wait();
  NotifyManager("STOPPING=1");
  discovery_->Stop();
  // This also ends the fetches that are waiting for their window.
  const bool had_targets = engine_->DetachAll();
  profile_dir_->Finish();
  const int status = command_ended ? command_->Wait() : 0;
  if (command_ != nullptr && !command_ended) {
    Log(absl::StrCat("detached; process ", command_->pid(), " runs on"));
  }
  if (command_ != nullptr || (!options_.output.empty() && (had_targets || !wrote_))) {
    RETURN_IF_ERROR(WriteProfile(/*is_last=*/true));
  }
  return status;
}

bool Daemon::Wait() {
  enum { kSignal, kConnection, kTargetsEnded, kCommandEnded };
  std::array<pollfd, 4> waits = {{
      {.fd = signals_.get(), .events = POLLIN},
      {.fd = listener_->fd(), .events = POLLIN},
      {.fd = command_ == nullptr ? engine_->targets_ended_fd() : -1, .events = POLLIN},
      {.fd = command_ != nullptr ? command_->exit_fd() : -1, .events = POLLIN},
  }};
  const std::optional<Duration> watchdog = WatchdogInterval();
  for (MonoTime last_proof;;) {
    if (watchdog && Now() - last_proof >= *watchdog) {
      // Only a daemon that still takes samples in is alive.
      engine_->Settings();
      NotifyManager("WATCHDOG=1");
      last_proof = Now();
    }
    std::optional<Duration> sleep = server_->Tend();
    if (watchdog) sleep = std::min(sleep.value_or(*watchdog), last_proof + *watchdog - Now());
    const int timeout =
        sleep ? std::chrono::ceil<std::chrono::milliseconds>(std::max(*sleep, Duration())).count()
              : -1;
    if (poll(waits.data(), waits.size(), timeout) <= 0) continue;
    if (waits[kCommandEnded].revents != 0) return true;
    if (waits[kSignal].revents != 0 && OnSignal()) return false;
    if (waits[kTargetsEnded].revents != 0) OnTargetsEnded();
    if (waits[kConnection].revents != 0) OnConnection();
  }
}

bool Daemon::OnSignal() {
  signalfd_siginfo signal{};
  if (read(signals_.get(), &signal, sizeof(signal)) != sizeof(signal)) return false;
  if (signal.ssi_signo == SIGHUP && (options_.service || !options_.config.empty())) {
    Reload();
    return false;
  }
  // Ctrl-C reaches the command too, and it is for the command to decide whether that ends it.
  return command_ == nullptr || signal.ssi_code != SI_KERNEL;
}

void Daemon::OnConnection() {
  ScopedFd connection = listener_->Accept();
  if (const std::optional<Caller> caller = UnixPeer(connection.get())) {
    if (const absl::Status served = server_->Serve(std::move(connection), *caller); !served.ok())
      Log(served);
  }
}

void Daemon::OnTargetsEnded() {
  eventfd_t unused = 0;
  eventfd_read(engine_->targets_ended_fd(), &unused);
  if (live_options_.selectors.empty()) Log("no target is left; their samples can still be fetched");
  if (options_.output.empty()) return;
  const absl::Status status = WriteProfile(/*is_last=*/false);
  wrote_ = status.ok();
  if (!status.ok()) Log(status);
}

void Daemon::Reload() {
  NotifyManager("RELOADING=1");
  const absl::StatusOr<Options> next = ReloadOptions(options_);
  const absl::Status status = next.ok() ? Apply(*next) : next.status();
  std::string problem;
  if (!status.ok()) {
    problem = absl::StrCat("the reload failed, so the old settings stay: ", status.message());
    Log(absl::Status(status.code(), problem));
  } else if (const auto names = ChangesThatNeedRestart(options_, *next); !names.empty()) {
    problem = "reloaded, but only a restart changes " + absl::StrJoin(names, ", ");
    Warn(problem);
  } else {
    Log("reloaded " + options_.config);
  }
  engine_->Advise("config", problem.empty() ? "" : "Config: " + problem);
  NotifyManager("READY=1\nSTATUS=" + Printable(problem));
}

// All that can fail comes before any change.
absl::Status Daemon::Apply(const Options& next) {
  ASSIGN_OR_RETURN(std::unique_ptr<Sink> sink, OpenProfileDir(next.profile_dir));
  std::optional<HttpGate> gate;
  if (http_ != nullptr) {
    ASSIGN_OR_RETURN(gate, http_->GateFor(next.http));
  }
  v1::SetRequest sampling = Changes(live_options_.engine, next.engine);
  v1::SetRequest heaps;
  if (sampling.has_native_alloc()) heaps.set_native_alloc(sampling.native_alloc());
  sampling.clear_native_alloc();
  RETURN_IF_ERROR(engine_->Set(sampling, {}).status());

  // A heap that is refused is its process's problem, not the file's.
  if (const absl::Status status = engine_->Set(heaps, {}).status(); !status.ok()) Log(status);
  if (gate) http_->set_gate(*std::move(gate));
  discovery_->Select(next.selectors);
  profile_dir_->SetSink(std::move(sink), next.profile_dir.every);
  live_options_ = next;
  return absl::OkStatus();
}

absl::Status Daemon::WriteProfile(bool is_last) {
  ASSIGN_OR_RETURN(v1::Profile profile, engine_->FetchStored(options_.profile));
  if (is_last) NoteThatNoDaemonStays(*profile.mutable_header());
  // stdout belongs to the command.
  return WriteFinalProfile(profile, options_.output, STDERR_FILENO);
}

}  // namespace profd
