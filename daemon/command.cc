#include "daemon/command.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdlib>

namespace profd {
namespace {

constexpr int kNotRun = 127;

[[noreturn]] void ExecOnceReleased(int channel, std::vector<std::string> arguments) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  char released = 0;
  if (TEMP_FAILURE_RETRY(read(channel, &released, 1)) == 1) {
    execvp(argv[0], argv.data());
    const int error = errno;
    send(channel, &error, sizeof(error), MSG_NOSIGNAL);
  }
  _exit(kNotRun);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Command>> Command::Hold(const std::vector<std::string>& arguments) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return ErrnoError("cannot start the command");
  }
  std::unique_ptr<Command> command(new Command());
  command->program_ = arguments.front();
  command->channel_.Reset(ends[0]);
  const ScopedFd far_end(ends[1]);
  command->pid_ = fork();
  if (command->pid_ == 0) {
    command->channel_.Reset();
    ExecOnceReleased(far_end.get(), arguments);
  }
  if (command->pid_ > 0) command->exit_fd_.Reset(syscall(SYS_pidfd_open, command->pid_, 0));
  if (!command->exit_fd_) return ErrnoError("cannot start the command");
  // If profd was started with this ignored, the kernel would discard the command's status.
  signal(SIGCHLD, SIG_DFL);
  return command;
}

absl::Status Command::Release() {
  const ScopedFd channel = std::move(channel_);
  int error = 0;
  if (send(channel.get(), "", 1, MSG_NOSIGNAL) != 1 ||
      TEMP_FAILURE_RETRY(read(channel.get(), &error, sizeof(error))) < 0) {
    error = errno;
  }
  if (error == ENOENT) {
    return absl::NotFoundError("cannot run " + program_ +
                               ": no such program. Check its name and PATH");
  }
  return error == 0 ? absl::OkStatus() : ErrnoError("cannot run " + program_, error);
}

int Command::Wait() const {
  int status = 0;
  while (TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0)) == pid_ && WIFSTOPPED(status)) {
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace profd
