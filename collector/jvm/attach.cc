#include "collector/jvm/attach.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "base/proc_text.h"
#include "base/text.h"
#include "base/unix_socket.h"
#include "collector/proc/perf_map_file.h"

namespace profd::jvm {
namespace {

using namespace std::string_view_literals;  // NOLINT(google-build-using-namespace)

// The protocol's version, a command, and its three arguments.
constexpr auto kRequest = "1\0jcmd\0Compiler.perfmap\0\0\0"sv;
constexpr size_t kLongestReply = 200;
constexpr auto kLongestStart = std::chrono::seconds(10);
// How long the VM is given to find the trigger file, when profd lets go of it first.
constexpr auto kGracePeriod = std::chrono::milliseconds(200);

ScopedFd OpenTmp(const ScopedFd& root) {
  open_how how{.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
               .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  return ScopedFd(syscall(SYS_openat2, root.get(), "/tmp", &how, sizeof(how)));
}

bool Exists(int directory, const std::string& path) {
  struct stat info {};
  return fstatat(directory, path.c_str(), &info, AT_SYMLINK_NOFOLLOW) == 0;
}

bool CatchesQuit(const ProcDir& process) {
  const std::string status = ReadFileAt(process.fd(), "status").value_or("");
  return (StatusNumber(status, "SigCgt", 16) >> (SIGQUIT - 1) & 1) != 0;
}

// A program that embeds the VM may have put in a handler of its own.
bool IsJavaLauncher(const ProcDir& process) {
  const absl::StatusOr<std::vector<MapsEntry>> maps = process.Maps();
  return maps.ok() && std::ranges::any_of(*maps, [](const MapsEntry& entry) {
           return BaseName(entry.path) == "libjli.so";
         });
}

// The first thread takes the signal. The second starts after the VM has cleared away old sockets.
bool HasStarted(const ProcDir& process) {
  std::vector<std::string> missing = {"Signal Dispatch", "Service Thread"};
  for (const pid_t tid : process.Threads()) {
    std::erase(missing, process.ThreadName(tid));
    if (missing.empty()) return true;
  }
  return false;
}

}  // namespace

// Without the file, a signal that is still on its way would print the VM's threads.
Attach::~Attach() {
  if (!trigger_directory_) return;
  const std::string socket = ".java_pid" + trigger_name_.substr(trigger_name_.find("pid") + 3);
  const auto is_settled = [&] {
    return Exists(trigger_directory_.get(), socket) || process_->HasExited();
  };
  for (const MonoTime end = Now() + kGracePeriod; !is_settled() && Now() < end;) {
    std::this_thread::sleep_for(kGracePeriod / 20);
  }
  if (is_settled()) RemoveTrigger();
}

void Attach::RemoveTrigger() {
  if (trigger_directory_) unlinkat(trigger_directory_.get(), trigger_name_.c_str(), 0);
  trigger_directory_.Reset();
}

absl::StatusOr<Attach::Progress> Attach::Advance(
    absl::FunctionRef<std::optional<VmFlags>()> read_flags) {
  if (connection_) return Receive();
  const absl::StatusOr<ProcStatus> status = process_->Status();
  if (!status.ok() || !status->has_memory) return absl::UnavailableError("it has exited");
  if (status->state == 'T' || status->state == 't') return absl::UnavailableError("it is stopped");
  ASSIGN_OR_RETURN(const ScopedFd root, process_->OpenRoot());
  // The VM would write through a link, and wait for ever at a FIFO.
  absl::Status map =
      OpenPerfMap(root.get(), PerfMapPath(status->inner_id), status->effective_uid).status();
  if (!map.ok() && !absl::IsNotFound(map)) return map;
  ScopedFd tmp = OpenTmp(root);
  if (!tmp) return ErrnoError("cannot open its /tmp");

  const std::string socket_name = ".java_pid" + std::to_string(status->inner_id);
  const ScopedFd socket(openat(tmp.get(), socket_name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  if (socket) {
    RETURN_IF_ERROR(Send(socket));
    RemoveTrigger();
  } else if (errno != ENOENT) {
    return ErrnoError("cannot open /tmp/" + socket_name);
  } else if (!trigger_directory_) {
    RETURN_IF_ERROR(CheckReady(read_flags()));
    RETURN_IF_ERROR(Signal(*status, std::move(tmp)));
  } else if (Now() - signalled_at_ > kLongestStart) {
    return absl::DeadlineExceededError("it has not opened its socket");
  }
  return Progress::kUnderway;
}

absl::Status Attach::CheckReady(const std::optional<VmFlags>& flags) const {
  const auto refuse = [](const char* why) { return absl::FailedPreconditionError(why); };
  if (!flags) return refuse("profd cannot read its settings, so it is not safe to signal");
  if (!flags->can_write_perf_map) return refuse("perf maps need JDK 17 or later");
  if (flags->disables_attach) return refuse("it runs with -XX:+DisableAttachMechanism");
  if (flags->reduces_signal_usage) return refuse("it runs with -Xrs, and has no socket");
  if (!IsJavaLauncher(*process_)) return refuse("it is inside another program");
  if (!CatchesQuit(*process_) || !HasStarted(*process_)) {
    return absl::UnavailableError("it is still starting");
  }
  return absl::OkStatus();
}

absl::Status Attach::Signal(const ProcStatus& status, ScopedFd tmp) {
  const std::string name = ".attach_pid" + std::to_string(status.inner_id);
  // Another tool is attaching, or has left a file that the VM may not accept.
  if (Exists(process_->fd(), "cwd/" + name) || Exists(tmp.get(), name)) {
    return absl::FailedPreconditionError(name + " is in its working directory or in /tmp");
  }
  const ScopedFd file(openat(tmp.get(), name.c_str(), O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) return ErrnoError("cannot create /tmp/" + name);
  trigger_directory_ = std::move(tmp);
  trigger_name_ = name;
  signalled_at_ = Now();
  // A directory of /proc is a handle on the process, unless it was opened with O_PATH.
  const ScopedFd handle(openat(process_->fd(), ".", O_DIRECTORY | O_CLOEXEC));
  if (fchown(file.get(), status.effective_uid, -1) == 0 &&
      syscall(SYS_pidfd_send_signal, handle.get(), SIGQUIT, nullptr, 0) == 0) {
    return absl::OkStatus();
  }
  const absl::Status error = ErrnoError("cannot signal it");
  RemoveTrigger();
  return error;
}

absl::Status Attach::Send(const ScopedFd& socket_file) {
  ASSIGN_OR_RETURN(const sockaddr_un address,
                   SocketAddress("/proc/self/fd/" + std::to_string(socket_file.get())));
  ScopedFd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) !=
      0) {
    return ErrnoError("cannot connect to its socket");
  }
  ucred peer{};
  socklen_t size = sizeof(peer);
  if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      peer.pid != process_->pid()) {
    return absl::FailedPreconditionError("another process listens on its socket");
  }
  if (send(connection.get(), kRequest.data(), kRequest.size(), MSG_NOSIGNAL) < 0) {
    return ErrnoError("cannot write to its socket");
  }
  connection_ = std::move(connection);
  reply_.clear();
  return absl::OkStatus();
}

// The reply is a line with a status, then any output of the command.
absl::StatusOr<Attach::Progress> Attach::Receive() {
  std::array<char, kLongestReply> bytes{};
  ssize_t size = 0;
  while (reply_.size() < kLongestReply &&
         (size = read(connection_.get(), bytes.data(), bytes.size())) > 0) {
    reply_.append(bytes.data(), size);
  }
  if (size < 0 && errno == EAGAIN) return Progress::kUnderway;
  connection_.Reset();
  if (reply_ == "0\n") return Progress::kWritten;
  if (reply_.empty()) return absl::PermissionDeniedError("it closed the connection");
  const std::string output = reply_.substr(reply_.find('\n') + 1);
  return absl::UnknownError("it answered \"" + Printable(output.substr(0, output.find('\n'))) +
                            '"');
}

}  // namespace profd::jvm
