#include "tests/support/subprocess.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <stdexcept>
#include <thread>

#include "base/clock.h"
#include "base/io/file.h"

namespace profd::testing {
namespace {

ScopedFd NewOutput() {
  ScopedFd fd(memfd_create("output", MFD_CLOEXEC));
  fcntl(fd.get(), F_SETFL, O_APPEND);
  return fd;
}

std::string Contents(const ScopedFd& fd) {
  return ReadFile("/proc/self/fd/" + std::to_string(fd.get())).value();
}

[[noreturn]] void Exec(Argv arguments, SpawnOptions options) {
  setpgid(0, 0);
  if (options.prepare) options.prepare();
  if (const std::optional<uid_t> user = options.user) {
    if (setgroups(0, nullptr) != 0 || setgid(*user) != 0 || setuid(*user) != 0) _exit(126);
  }
  // A test that times out is killed without unwinding.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (!options.directory.empty() && chdir(options.directory.c_str()) != 0) _exit(126);
  for (std::string& entry : options.environment) putenv(entry.data());
  std::vector<char*> argv;
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  execvp(argv[0], argv.data());
  perror(argv[0]);
  _exit(127);
}

double Seconds(const timeval& time) { return time.tv_sec + time.tv_usec / 1e6; }

}  // namespace

Argv operator+(Argv first, const Argv& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void WaitUntil(const std::string& what, const std::function<bool()>& condition) {
  const MonoTime deadline = Now() + std::chrono::minutes(1);
  for (Duration pause = std::chrono::microseconds(500); !condition();
       pause = std::min<Duration>(2 * pause, std::chrono::milliseconds(40))) {
    if (Now() > deadline) throw std::runtime_error("timed out waiting for " + what);
    std::this_thread::sleep_for(pause);
  }
}

void LimitResource(int resource, rlim_t value) {
  const rlimit limit{value, value};
  setrlimit(resource, &limit);
}

Subprocess::Subprocess(const Argv& argv, const SpawnOptions& options)
    : out_(NewOutput()), err_(NewOutput()) {
  std::array<int, 2> ends{};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  in_.Reset(ends[0]);
  const ScopedFd far_end(ends[1]);
  pid_ = fork();
  if (pid_ < 0) throw std::runtime_error("cannot fork");
  if (pid_ > 0) return;
  dup2(far_end.get(), STDIN_FILENO);
  dup2(out_.get(), STDOUT_FILENO);
  dup2(err_.get(), STDERR_FILENO);
  Exec(argv, options);
}

Subprocess::~Subprocess() {
  kill(-pid_, SIGKILL);
  if (outcome_) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::string Subprocess::out() const { return Contents(out_); }

std::string Subprocess::err() const { return Contents(err_); }

void Subprocess::Tell(const std::string& line) const {
  send(in_.get(), (line + "\n").c_str(), line.size() + 1, MSG_NOSIGNAL);
}

void Subprocess::Signal(int number) const {
  if (!outcome_) kill(pid_, number);
}

std::string Subprocess::Await(const std::string& text) const {
  std::string rest;
  WaitUntil("the output '" + text + "'", [&] {
    const bool may_print_more = running();
    for (const std::string& output : {out(), err()}) {
      const size_t start = output.find(text);
      const size_t end = output.find('\n', start);
      if (end == std::string::npos) continue;
      rest = output.substr(start, end - start).erase(0, text.size());
      return true;
    }
    if (may_print_more) return false;
    throw std::runtime_error("it exited without printing '" + text + "':\n" + out() + err());
  });
  return rest;
}

bool Subprocess::running() const {
  siginfo_t info{};
  // A test that traces its child is told of the child's stops too, unasked.
  return !outcome_ && waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
         (info.si_pid == 0 || info.si_code == CLD_TRAPPED);
}

Outcome Subprocess::Wait() {
  if (outcome_) return *outcome_;
  int status = 0;
  rusage usage{};
  while (wait4(pid_, &status, 0, &usage) == pid_ && WIFSTOPPED(status)) continue;
  outcome_ = {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), out(), err(),
              Seconds(usage.ru_utime) + Seconds(usage.ru_stime)};
  return *outcome_;
}

double CpuSecondsOf(pid_t pid) {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) {
    throw std::runtime_error("process " + std::to_string(pid) + " has gone");
  }
  return time.tv_sec + time.tv_nsec / 1e9;
}

Outcome RunToEnd(const Argv& argv, const SpawnOptions& options) {
  return Subprocess(argv, options).Wait();
}

std::string OutputOf(const Argv& argv, const SpawnOptions& options) {
  Outcome outcome = RunToEnd(argv, options);
  if (outcome.status == 0) return std::move(outcome.out);
  throw std::runtime_error(argv[0] + " exited with " + std::to_string(outcome.status) + ":\n" +
                           outcome.err);
}

}  // namespace profd::testing
