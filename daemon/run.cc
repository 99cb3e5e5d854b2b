#include "daemon/run.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <array>
#include <csignal>

#include "base/units.h"
#include "base/unix_socket.h"
#include "daemon/command.h"
#include "daemon/final_profile.h"
#include "daemon/listener.h"
#include "daemon/log.h"
#include "daemon/rpc.h"

namespace profd {
namespace {

std::string Describe(const v1::Target& target) {
  return absl::StrCat("process ", target.pid(), " (", target.name(), ")");
}

absl::StatusOr<int> HandOver(const Options& options) {
  int status = 0;
  for (const pid_t pid : options.pids) {
    ASSIGN_OR_RETURN(ScopedFd connection, ConnectToDaemon(options.socket));
    const absl::StatusOr<v1::AttachResponse> attached = AttachThrough(std::move(connection), pid);
    if (attached.ok()) {
      Log("handed " + Describe(attached->target()) + " to the daemon at " + options.socket);
      if (attached->target().has_heap()) Log(attached->target().heap().refusal());
    } else {
      Log(attached.status());
      status = kExitFailed;
    }
  }
  if (!options.daemon_flags.empty()) {
    Log("that daemon keeps its own settings, so this had no effect: " +
        absl::StrJoin(options.daemon_flags, ", ") +
        ". For a daemon of your own, add --socket PATH");
  }
  return status;
}

// Must come before any thread starts, and after the command is forked. Returns a signalfd.
ScopedFd PrepareProcess() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  signal(SIGPIPE, SIG_IGN);
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGINT);
  sigaddset(&stop, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);
  return ScopedFd(signalfd(-1, &stop, SFD_CLOEXEC));
}

class Daemon {
 public:
  // `command` is null unless this is launch mode.
  Daemon(const Options& options, Command* command, std::unique_ptr<Listener> listener)
      : options_(options), command_(command), listener_(std::move(listener)) {}

  absl::Status Start() {
    ASSIGN_OR_RETURN(profiler_, Profiler::Create(options_.profiler));
    ASSIGN_OR_RETURN(server_, RpcServer::Start(*profiler_));
    std::vector<std::string> targets;
    for (const pid_t pid : options_.pids) {
      ASSIGN_OR_RETURN(const v1::AttachResponse attached, profiler_->Attach(pid));
      if (attached.target().has_heap()) Log(attached.target().heap().refusal());
      if (!attached.already_attached()) targets.push_back(Describe(attached.target()));
    }
    if (command_ != nullptr) {
      RETURN_IF_ERROR(profiler_->AttachAtLaunch(command_->pid(), options_.command[0]));
      targets.push_back(absl::StrCat("process ", command_->pid(), " (", options_.command[0], ")"));
    }
    const std::string doing =
        targets.empty() ? "waiting for `profctl attach PID`"
                        : absl::StrCat("sampling ", absl::StrJoin(targets, ", "), " every ",
                                       FormatDuration(options_.profiler.sampler.period));
    Log("ready, " + doing + "; listening at " + listener_->path());
    return command_ != nullptr ? command_->Release() : absl::OkStatus();
  }

  absl::StatusOr<int> Serve() {
    const bool command_ended = Wait();
    // This also ends the fetches that are waiting for their window.
    const bool had_targets = profiler_->DetachAll();
    const int status = command_ended ? command_->Wait() : 0;
    if (command_ != nullptr && !command_ended) {
      Log(absl::StrCat("detached; process ", command_->pid(), " runs on"));
    }
    if (command_ != nullptr || (!options_.output.empty() && (had_targets || !wrote_))) {
      RETURN_IF_ERROR(WriteProfile());
    }
    return status;
  }

 private:
  // Returns whether it was the command's end that ended the wait.
  bool Wait() {
    enum { kSignal, kConnection, kTargetsEnded, kCommandEnded };
    std::array<pollfd, 4> waits = {{
        {.fd = signals_.get(), .events = POLLIN},
        {.fd = listener_->fd(), .events = POLLIN},
        {.fd = command_ == nullptr ? profiler_->targets_ended_fd() : -1, .events = POLLIN},
        {.fd = command_ != nullptr ? command_->exit_fd() : -1, .events = POLLIN},
    }};
    while (true) {
      if (poll(waits.data(), waits.size(), -1) <= 0) continue;
      if (waits[kCommandEnded].revents != 0) return true;
      if (waits[kSignal].revents != 0 && ShouldStop()) return false;
      if (waits[kTargetsEnded].revents != 0) OnTargetsEnded();
      if (waits[kConnection].revents == 0) continue;
      if (ScopedFd connection = listener_->Accept()) server_->Serve(std::move(connection));
    }
  }

  // Ctrl-C reaches the command too, and it is for the command to decide whether that ends it.
  bool ShouldStop() const {
    signalfd_siginfo signal{};
    return read(signals_.get(), &signal, sizeof(signal)) == sizeof(signal) &&
           (command_ == nullptr || signal.ssi_code != SI_KERNEL);
  }

  absl::Status WriteProfile() {
    const v1::Kind kind = options_.profiler.native_alloc ? v1::KIND_NATIVE_ALLOC : v1::KIND_CPU;
    return WriteFinalProfile(*profiler_, kind, options_.output);
  }

  void OnTargetsEnded() {
    eventfd_t unused = 0;
    eventfd_read(profiler_->targets_ended_fd(), &unused);
    Log("no target is left; their samples can still be fetched");
    if (options_.output.empty()) return;
    const absl::Status status = WriteProfile();
    wrote_ = status.ok();
    if (!status.ok()) Log(status);
  }

  const Options& options_;
  Command* command_;
  ScopedFd signals_ = PrepareProcess();
  std::unique_ptr<Profiler> profiler_;
  std::unique_ptr<RpcServer> server_;
  std::unique_ptr<Listener> listener_;
  bool wrote_ = false;
};

}  // namespace

absl::StatusOr<int> Run(const Options& options) {
  if (!options.output.empty()) RETURN_IF_ERROR(CheckWritable(options.output));
  std::unique_ptr<Command> command;
  if (!options.command.empty()) {
    std::vector<std::string> environment;
    if (options.profiler.native_alloc) {
      ASSIGN_OR_RETURN(environment, HeapTracker::LaunchEnvironment());
    }
    ASSIGN_OR_RETURN(command, Command::Hold(options.command, environment));
  }
  absl::StatusOr<std::unique_ptr<Listener>> listener = Listener::Open(options.socket);
  if (absl::IsAlreadyExists(listener.status())) {
    if (!options.pids.empty()) return HandOver(options);
    if (command != nullptr) listener = Listener::Open(absl::StrCat(options.socket, ".", getpid()));
  }
  RETURN_IF_ERROR(listener.status());
  Daemon daemon(options, command.get(), *std::move(listener));
  RETURN_IF_ERROR(daemon.Start());
  return daemon.Serve();
}

}  // namespace profd
