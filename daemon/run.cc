#include "daemon/run.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <set>

#include "base/file.h"
#include "base/unix_socket.h"
#include "collector/heap/filter_service.h"
#include "daemon/daemon.h"
#include "daemon/log.h"
#include "daemon/service/systemd.h"

namespace profd {
namespace {

absl::StatusOr<int> HandOver(const Options& options) {
  int status = 0;
  for (const pid_t pid : options.pids) {
    ASSIGN_OR_RETURN(ScopedFd connection, ConnectToDaemon(options.socket));
    const absl::StatusOr<v1::AttachResponse> attached = AttachThrough(std::move(connection), pid);
    if (attached.ok()) {
      const v1::Target& target = attached->target();
      Log(absl::StrCat("handed process ", target.pid(), " (", target.name(), ") to the daemon at ",
                       options.socket));
      if (target.has_heap()) Warn(target.heap().refusal());
    } else {
      Log(attached.status());
      status = kExitFailed;
    }
  }
  std::set<std::string> unused;
  for (const Assignment& flag : options.flags) {
    if (flag.name != "pid" && flag.name != "socket") unused.insert("--" + flag.name);
  }
  if (!unused.empty()) {
    Warn("that daemon keeps its own settings, so this had no effect: " +
         absl::StrJoin(unused, ", ") + ". For a daemon of your own, add --socket PATH");
  }
  return status;
}

absl::Status CheckFiles(const Options& options) {
  if (!options.output.empty()) RETURN_IF_ERROR(CheckWritable(options.output));
  RETURN_IF_ERROR(HttpGate::Create(options.http, /*on_loopback=*/true).status());
  return ProfileDir::Prepare(options.profile_dir);
}

}  // namespace

absl::StatusOr<int> Run(const Options& options) {
  if (options.reads_filters) {
    RETURN_IF_ERROR(AnswerFilterRequest(STDIN_FILENO));
    return 0;
  }
  RETURN_IF_ERROR(CheckFiles(options));
  if (options.check_only) return 0;
  ASSIGN_OR_RETURN(InheritedSockets inherited, TakeInheritedSockets());
  std::unique_ptr<Command> command;
  if (!options.command.empty()) {
    std::vector<std::string> environment;
    if (options.profiler.native_alloc) {
      ASSIGN_OR_RETURN(environment, HeapTracker::LaunchEnvironment());
    }
    ASSIGN_OR_RETURN(command, Command::Hold(options.command, environment));
  }
  absl::StatusOr<std::unique_ptr<Listener>> listener =
      inherited.grpc ? Listener::Inherit(std::move(inherited.grpc))
                     : Listener::Open(options.socket);
  if (absl::IsAlreadyExists(listener.status())) {
    if (!options.pids.empty()) return HandOver(options);
    if (command != nullptr) listener = Listener::Open(absl::StrCat(options.socket, ".", getpid()));
  }
  RETURN_IF_ERROR(listener.status());
  Daemon daemon(options, command.get(), *std::move(listener));
  RETURN_IF_ERROR(daemon.Start(std::move(inherited.http)));
  return daemon.Serve();
}

}  // namespace profd
