#include "runtimes/jvm/attach.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "base/io/file.h"
#include "base/io/io_deadline.h"
#include "base/io/unix_socket.h"
#include "base/proc_text.h"
#include "base/text.h"
#include "collector/files/perf_map_file.h"
#include "collector/proc/namespaces.h"

namespace profd::jvm {
namespace {

using namespace std::string_view_literals;  // NOLINT(google-build-using-namespace)

// The protocol's version, a command, and its three arguments.
constexpr auto kRequest = "1\0jcmd\0Compiler.perfmap\0\0\0"sv;
constexpr size_t kLongestReply = 200;
constexpr auto kLongestStart = std::chrono::seconds(10);
// How long the VM is given to find the trigger file, when profd lets go of it first.
constexpr auto kGracePeriod = std::chrono::milliseconds(200);

std::string SocketName(pid_t inner_id) { return ".java_pid" + std::to_string(inner_id); }
std::string TriggerName(pid_t inner_id) { return ".attach_pid" + std::to_string(inner_id); }

absl::StatusOr<ScopedFd> OpenTmp(const ProcDir& process) {
  ASSIGN_OR_RETURN(const ScopedFd root, process.OpenRoot());
  open_how how{.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
               .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  ScopedFd tmp(syscall(SYS_openat2, root.get(), "/tmp", &how, sizeof(how)));
  if (!tmp) return ErrnoError("cannot open its /tmp");
  return tmp;
}

bool Exists(int directory, const std::string& path) {
  struct stat info{};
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

// Returns the connection, or none if the VM has no socket yet.
absl::StatusOr<ScopedFd> SendRequest(const ProcDir& process, const ProcStatus& status) {
  ASSIGN_OR_RETURN(const ScopedFd root, process.OpenRoot());
  // The VM would write through a link, and wait for ever at a FIFO.
  absl::Status map =
      OpenPerfMap(root.get(), PerfMapPath(status.inner_id), status.effective_uid).status();
  if (!map.ok() && !absl::IsNotFound(map)) return map;
  ASSIGN_OR_RETURN(const ScopedFd tmp, OpenTmp(process));
  const std::string name = SocketName(status.inner_id);
  const ScopedFd socket_file(openat(tmp.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  if (!socket_file && errno == ENOENT) return ScopedFd();
  if (!socket_file) return ErrnoError("cannot open /tmp/" + name);

  ASSIGN_OR_RETURN(const sockaddr_un address, SocketAddress(PathOfDescriptor(socket_file.get())));
  ScopedFd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!ConnectSocket(connection, address)) return ErrnoError("cannot connect to its socket");
  const std::optional<ucred> peer = PeerCredentials(connection.get());
  if (!peer || peer->pid != process.pid()) {
    return absl::FailedPreconditionError("another process listens on its socket");
  }
  if (send(connection.get(), kRequest.data(), kRequest.size(), MSG_NOSIGNAL) < 0) {
    return ErrnoError("cannot write to its socket");
  }
  return connection;
}

// The VM heeds a trigger file only if this holds for its owner.
bool Trusts(const ProcDir& process, const ProcStatus& status, uid_t user) {
  return user == status.effective_uid || (user == 0 && SharesOurRootUser(process));
}

// Returns the directory that it is in.
absl::StatusOr<ScopedFd> PlaceTrigger(const ProcDir& process, const ProcStatus& status) {
  ASSIGN_OR_RETURN(ScopedFd tmp, OpenTmp(process));
  const std::string name = TriggerName(status.inner_id);
  // Another tool is attaching, or has left a file that the VM may not accept.
  if (Exists(process.fd(), "cwd/" + name) || Exists(tmp.get(), name)) {
    return absl::FailedPreconditionError(name + " is in its working directory or in /tmp");
  }
  const ScopedFd file(openat(tmp.get(), name.c_str(), O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) return ErrnoError("cannot create /tmp/" + name);
  struct stat info{};
  if (fstat(file.get(), &info) == 0 && Trusts(process, status, info.st_uid)) return tmp;
  unlinkat(tmp.get(), name.c_str(), 0);
  return absl::PermissionDeniedError(
      "it takes requests only from its own user, or from the root of its user namespace");
}

struct Received {
  std::string text;
  bool has_ended = false;
};

Received ReadAvailable(int connection) {
  std::array<char, kLongestReply> bytes{};
  Received received;
  ssize_t size = 0;
  while (received.text.size() < kLongestReply &&
         (size = read(connection, bytes.data(), bytes.size())) > 0) {
    received.text.append(bytes.data(), size);
  }
  received.has_ended = size >= 0 || errno != EAGAIN;
  return received;
}

}  // namespace

template <typename Call>
auto Attach::Guarded(Call call) const {
  return FailIfStalled(IoKey::OfProcess(process_->pid()), "its /tmp or its socket",
                       std::move(call));
}

// Without the file, a signal that is still on its way would print the VM's threads.
Attach::~Attach() {
  if (trigger_directory_ == nullptr) return;
  const absl::Status settled =
      Guarded([process = process_, tmp = trigger_directory_, socket = SocketName(inner_id_)] {
        const MonoTime end = Now() + kGracePeriod;
        while (!Exists(tmp->get(), socket) && !process->HasExited()) {
          if (Now() >= end) return Stalled("it");
          std::this_thread::sleep_for(kGracePeriod / 20);
        }
        return absl::OkStatus();
      });
  if (settled.ok()) RemoveTrigger();
}

void Attach::RemoveTrigger() {
  if (trigger_directory_ == nullptr) return;
  Guarded([tmp = std::exchange(trigger_directory_, nullptr), name = TriggerName(inner_id_)] {
    unlinkat(tmp->get(), name.c_str(), 0);
    return absl::OkStatus();
  }).IgnoreError();
}

absl::StatusOr<Attach::Progress> Attach::Advance(
    absl::FunctionRef<std::optional<VmFlags>()> read_flags) {
  if (connection_ != nullptr) return Receive();
  const absl::StatusOr<ProcStatus> status = process_->Status();
  if (!status.ok() || !status->has_memory) return absl::UnavailableError("it has exited");
  if (status->state == 'T' || status->state == 't') return absl::UnavailableError("it is stopped");
  const auto send_request = [process = process_, status] { return SendRequest(*process, *status); };
  ASSIGN_OR_RETURN(ScopedFd connection, Guarded(send_request));
  if (connection) {
    // Reading and closing both close any descriptor that the other end has sent, which can wait.
    const auto close_later = [pid = process_->pid()](ScopedFd* fd) {
      CloseInBackground(IoKey::OfProcess(pid), fd->Release());
      delete fd;
    };
    connection_ = SharedFd(new ScopedFd(std::move(connection)), close_later);
    reply_.clear();
    RemoveTrigger();
  } else if (trigger_directory_ == nullptr) {
    RETURN_IF_ERROR(CheckReady(read_flags()));
    RETURN_IF_ERROR(Signal(*status));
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

absl::Status Attach::Signal(const ProcStatus& status) {
  const auto place = [process = process_, status] { return PlaceTrigger(*process, status); };
  ASSIGN_OR_RETURN(ScopedFd tmp, Guarded(place));
  trigger_directory_ = std::make_shared<const ScopedFd>(std::move(tmp));
  inner_id_ = status.inner_id;
  signalled_at_ = Now();
  // A directory of /proc is a handle on the process, unless it was opened with O_PATH.
  const ScopedFd handle(openat(process_->fd(), ".", O_DIRECTORY | O_CLOEXEC));
  absl::Status result;
  // The file may have taken a while.
  if (!CatchesQuit(*process_)) {
    result = absl::UnavailableError("it has exited");
  } else if (syscall(SYS_pidfd_send_signal, handle.get(), SIGQUIT, nullptr, 0) != 0) {
    result = ErrnoError("cannot signal it");
  }
  if (!result.ok()) RemoveTrigger();
  return result;
}

// The reply is a line with a status, then any output of the command.
absl::StatusOr<Attach::Progress> Attach::Receive() {
  const SharedFd connection = std::exchange(connection_, nullptr);
  const auto read = [connection] {
    return absl::StatusOr<Received>(ReadAvailable(connection->get()));
  };
  ASSIGN_OR_RETURN(const Received received, Guarded(read));
  reply_ += received.text;
  if (!received.has_ended && reply_.size() < kLongestReply) {
    connection_ = connection;
    return Progress::kUnderway;
  }
  if (reply_ == "0\n") return Progress::kWritten;
  if (reply_.empty()) return absl::PermissionDeniedError("it closed the connection");
  const std::string output = reply_.substr(reply_.find('\n') + 1);
  return absl::UnknownError("it answered \"" + Printable(output.substr(0, output.find('\n'))) +
                            '"');
}

}  // namespace profd::jvm
