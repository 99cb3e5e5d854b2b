// Commands that do what careless hooks would break. Each checks its own results.

#include <dlfcn.h>
#include <execinfo.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <thread>

#include "tests/heap/target.h"

namespace profd::target {
namespace {

using std::chrono::milliseconds;

constexpr int kMaxWorkers = 8;

// Of the threads that run in the background.
struct Workers {
  int count = 0;
  std::atomic<uint64_t> rounds[kMaxWorkers];
};

Workers& TheWorkers() {
  static Workers workers;
  return workers;
}

void StartWorker(void (*round)()) {
  std::atomic<uint64_t>& rounds = TheWorkers().rounds[TheWorkers().count++];
  std::thread([&rounds, round] {
    for (;; ++rounds) round();
  }).detach();
}

void AwaitProgress() {
  for (int i = 0; i < TheWorkers().count; ++i) {
    const uint64_t before = TheWorkers().rounds[i];
    while (TheWorkers().rounds[i] < before + 2) std::this_thread::sleep_for(milliseconds(1));
  }
}

void AllocateAndCheck() {
  errno = EDOM;
  auto* zeroed = Use(static_cast<char*>(std::calloc(5, 8)));
  Require(zeroed[0] == 0 && zeroed[39] == 0, "calloc");
  std::memset(zeroed, 'x', 40);
  auto* grown = Use(static_cast<char*>(std::realloc(zeroed, 200)));
  Require(grown[0] == 'x' && grown[39] == 'x', "realloc");
  void* aligned = nullptr;
  Require(posix_memalign(&aligned, 128, 56) == 0 && reinterpret_cast<uintptr_t>(aligned) % 128 == 0,
          "posix_memalign");
  delete Use(new uint64_t(7));
  std::free(Use(std::malloc(88)));
  std::free(aligned);
  std::free(grown);
  Require(errno == EDOM, "errno");
}

// The plugin lies beside this program, whose RUNPATH is $ORIGIN.
void* Load(const char* name) {
  void* library = dlopen(name, RTLD_NOW);
  Require(library != nullptr, "dlopen");
  return library;
}

void AllocateAndLoad() {
  for (int i = 0; i < 200; ++i) AllocateAndCheck();
  dlclose(Load("libheap_inner.so"));
}

constexpr int kWaitMs = 100;

void CheckWait(int (*wait)(), int expected_error) {
  const auto start = std::chrono::steady_clock::now();
  errno = 0;
  Require(wait() <= 0 && errno == expected_error, "a wait was interrupted");
  Require(std::chrono::steady_clock::now() - start >= milliseconds(kWaitMs - 10), "a short wait");
}

int WaitInEpoll() {
  static const int kEpoll = epoll_create1(0);
  epoll_event event;
  return epoll_wait(kEpoll, &event, 1, kWaitMs);
}

int WaitForSignal() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR2);
  const timespec timeout{0, kWaitMs * 1'000'000};
  return sigtimedwait(&signals, nullptr, &timeout);
}

int WaitInReceive() {
  static const int kSocket = [] {
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    const timeval timeout{0, kWaitMs * 1000};
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
    return ends[0];
  }();
  char byte = 0;
  return recv(kSocket, &byte, 1, 0);
}

void FailInNew() {
  static int handled = 0;
  const auto expect_throw = [](void* (*allocate)(size_t)) {
    handled = 0;
    std::set_new_handler([] {
      Use(std::malloc(333));
      if (++handled == 2) throw std::bad_alloc();
    });
    try {
      Use(allocate(size_t{1} << 60));
      Require(false, "a huge new succeeded");
    } catch (const std::bad_alloc&) {
      Require(handled == 2, "the new_handler's calls");
    }
  };
  expect_throw([](size_t size) { return operator new(size); });
  expect_throw([](size_t size) { return operator new[](size); });
  expect_throw([](size_t size) { return operator new(size, std::align_val_t{64}); });
  std::set_new_handler(nullptr);
  Require(operator new(size_t{1} << 60, std::nothrow) == nullptr, "nothrow new");
}

void UnwindFromSignals(uint64_t count) {
  static std::atomic<uint64_t> handled;
  const auto unwind = [](int) {
    void* frames[64];
    Require(backtrace(frames, 64) >= 1, "backtrace");
    ++handled;
  };
  // The first call loads a library.
  unwind(0);
  std::signal(SIGALRM, unwind);
  itimerval timer{{0, 100}, {0, 100}};
  setitimer(ITIMER_REAL, &timer, nullptr);
  while (handled < count) AllocateAndCheck();
  timer = {};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

void ForkChildren(uint64_t threads, uint64_t children_each) {
  std::thread workers[kMaxWorkers];
  for (uint64_t i = 0; i < threads; ++i) {
    workers[i] = std::thread([=] {
      for (uint64_t child = 0; child < children_each; ++child) {
        Use(std::malloc(1111));
        const pid_t pid = fork();
        if (pid == 0) {
          Use(std::malloc(2222));
          AllocateAndCheck();
          _exit(0);
        }
        int status = -1;
        Require(waitpid(pid, &status, 0) == pid && status == 0, "a child's exit");
      }
    });
  }
  for (uint64_t i = 0; i < threads; ++i) workers[i].join();
}

// A launcher stops tracing as soon as the child has gone.
void WaitAfterSlowChild() {
  const int epoll = epoll_create1(0);
  const pid_t pid = fork();
  if (pid == 0) _exit(usleep(1'100'000));
  sigset_t signals;
  sigfillset(&signals);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  epoll_event event;
  Require(waitpid(pid, nullptr, 0) == pid && epoll_wait(epoll, &event, 1, 10) == 0,
          "a wait was interrupted");
}

// The child goes on reading the commands.
void HandOverToChild() {
  const pid_t pid = fork();
  if (pid == 0) return Say("child %d", getpid());
  waitpid(pid, nullptr, 0);
  _exit(0);
}

void ExecSelf(uint64_t times) {
  AllocateAndCheck();
  if (times == 0) return Say("last program");
  char next[32];
  std::snprintf(next, sizeof(next), "exec %lu", times - 1);
  execl("/proc/self/exe", "target", next, nullptr);
  Require(false, "exec");
}

}  // namespace

bool RunHazardCommand(const Command& command) {
  const auto [first, second, third] = command.numbers;
  if (command.word == "load") {
    for (uint64_t i = 0; i < first; ++i) StartWorker(second ? AllocateAndLoad : AllocateAndCheck);
  } else if (command.word == "waits") {
    StartWorker([] { CheckWait(WaitInEpoll, 0); });
    StartWorker([] { CheckWait(WaitForSignal, EAGAIN); });
    StartWorker([] { CheckWait(WaitInReceive, EAGAIN); });
  } else if (command.word == "sleeps") {
    StartWorker([] { CheckWait([] { return usleep(kWaitMs * 1000); }, 0); });
    StartWorker([] { CheckWait([] { return poll(nullptr, 0, kWaitMs); }, 0); });
  } else if (command.word == "sleep") {
    Require(usleep(first * 1000) == 0, "a sleep was interrupted");
  } else if (command.word == "wait-after-child") {
    WaitAfterSlowChild();
  } else if (command.word == "kernel-worker") {
    io_uring_params parameters{.flags = IORING_SETUP_SQPOLL, .sq_thread_idle = 600'000};
    const long ring = syscall(SYS_io_uring_setup, 1, &parameters);
    Say("ring %ld",
        ring < 0 ? ring : syscall(SYS_io_uring_enter, ring, 0, 0, IORING_ENTER_SQ_WAKEUP, 0, 0));
  } else if (command.word == "long-wait") {
    epoll_event event;
    Say("waiting");
    Require(epoll_wait(epoll_create1(0), &event, 1, 600'000) == 0, "a wait was interrupted");
  } else if (command.word == "progress") {
    AwaitProgress();
  } else if (command.word == "origin") {
    Require(reinterpret_cast<bool (*)()>(dlsym(Load("libheap_outer.so"), "LoadByBareName"))(),
            "a library's RUNPATH");
  } else if (command.word == "throw") {
    FailInNew();
  } else if (command.word == "backtraces") {
    UnwindFromSignals(first);
  } else if (command.word == "forks") {
    ForkChildren(first, second);
  } else if (command.word == "hand-over") {
    HandOverToChild();
  } else if (command.word == "exec") {
    ExecSelf(first);
  } else {
    return false;
  }
  return true;
}

}  // namespace profd::target
