#include "cli/doctor/trial.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "cli/client/client.h"

namespace profd {
namespace {

// It ends with this process at the latest. Returns its id.
pid_t StartDaemon(pid_t target, const std::string& socket) {
  std::error_code error;
  const std::string beside =
      std::filesystem::read_symlink("/proc/self/exe", error).replace_filename("profd");
  const std::string pid = std::to_string(target);
  const std::array<const char*, 7> argv = {"profd",     "--no-children", "--pid",
                                           pid.c_str(), "--socket",      socket.c_str()};
  const pid_t daemon = fork();
  if (daemon != 0) return daemon;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
  execv(beside.c_str(), const_cast<char* const*>(argv.data()));
  execvp("profd", const_cast<char* const*>(argv.data()));
  _exit(1);
}

bool HasExited(pid_t child) {
  siginfo_t info{};
  return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

absl::StatusOr<v1::Target> Ask(pid_t daemon, const std::string& socket) {
  const MonoTime deadline = Now() + std::chrono::seconds(10);
  absl::StatusOr<std::unique_ptr<Client>> client;
  while (!client.ok()) {
    if (HasExited(daemon) || Now() > deadline) {
      return absl::UnavailableError("no profd on the PATH, or beside profctl, would attach to it");
    }
    client = Client::Connect({.socket = socket});
  }
  ASSIGN_OR_RETURN(const v1::GetStatusResponse status, (*client)->GetStatus());
  if (status.targets().empty()) return absl::NotFoundError("it has exited");
  return status.targets(0);
}

}  // namespace

absl::StatusOr<v1::Target> TryToSample(pid_t pid) {
  std::error_code error;
  std::string directory = std::filesystem::temp_directory_path(error) / "profd-doctor-XXXXXX";
  if (mkdtemp(directory.data()) == nullptr) return ErrnoError("cannot make " + directory);
  const std::string socket = directory + "/profd.sock";
  const pid_t daemon = StartDaemon(pid, socket);
  absl::StatusOr<v1::Target> target =
      daemon > 0 ? Ask(daemon, socket) : ErrnoError("cannot start profd");
  if (daemon > 0 && kill(daemon, SIGKILL) == 0) waitpid(daemon, nullptr, 0);
  std::filesystem::remove_all(directory, error);
  return target;
}

}  // namespace profd
