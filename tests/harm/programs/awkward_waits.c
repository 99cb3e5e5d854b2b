// Habits that block in the system calls that a stop with ptrace can cut short or start over.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "tests/harm/programs/awkward.h"

static _Thread_local int descriptor;

static int64_t Milliseconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void OpenEpoll(void) { descriptor = epoll_create1(EPOLL_CLOEXEC); }

static int InEpoll(int timeout) {
  struct epoll_event event;
  return epoll_wait(descriptor, &event, 1, timeout);
}

static int ForSignal(int timeout) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR2);
  return sigtimedwait(&signals, NULL, &(struct timespec){timeout / 1000, timeout % 1000 * 1000000});
}

static void OpenSilentSocket(void) {
  int ends[2];
  Require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0, "socketpair");
  descriptor = ends[0];
}

static int InReceive(int timeout) {
  const struct timeval time = {timeout / 1000, timeout % 1000 * 1000};
  setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &time, sizeof(time));
  char byte = 0;
  return recv(descriptor, &byte, 1, 0);
}

static int InPoll(int timeout) { return poll(NULL, 0, timeout); }

static int InSleep(int timeout) { return usleep(timeout * 1000); }

// Each `wait` returns 0 or EAGAIN when its time is up.
static void CheckWait(const char* name, int (*wait)(int), int timeout, int lateness) {
  // A socket's timeout counts from the kernel's last tick, which a busy host can leave far behind.
  const int64_t start = Milliseconds(wait == InReceive ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC);
  const int result = wait(timeout);
  if (result < 0 && errno == EINTR) {
    Say("disturbed: EINTR from %s", name);
    return;
  }
  Require(result == 0 || (result < 0 && errno == EAGAIN), "the result of a wait");
  const int64_t waited = Milliseconds(CLOCK_MONOTONIC) - start;
  if (waited < timeout) Say("%s took %d ms of %d", name, (int)waited, timeout);
  Require(waited >= timeout, "a wait ended early");
  Require(waited <= timeout + lateness, "a wait ended late");
  AllocateLarge();
}

enum { kShort = 15, kVeryLate = 5000 };

static void Epoll(void) { CheckWait("epoll_wait", InEpoll, kShort, kVeryLate); }
static void Sigtimedwait(void) { CheckWait("sigtimedwait", ForSignal, kShort, kVeryLate); }
static void Receive(void) { CheckWait("recv", InReceive, kShort, kVeryLate); }
static void Poll(void) { CheckWait("poll", InPoll, kShort, kVeryLate); }
static void Sleep(void) { CheckWait("nanosleep", InSleep, kShort, kVeryLate); }

// Long enough to tell a wait that was started over in its second half from a busy machine.
static void LongEpoll(void) {
  CheckWait("epoll_wait", InEpoll, 3000, 1400);
  Say("waited");
}

enum { kWriteSize = 1 << 20 };

static char ByteAt(size_t offset) { return (char)(offset % 127); }

// Another process reads slowly, so that each write blocks with a part done.
static void StartReader(const int ends[2]) {
  const pid_t reader = fork();
  Require(reader >= 0, "fork");
  if (reader == 0) {
    close(ends[1]);
    static char buffer[1 << 16];
    size_t at = 0;
    for (ssize_t count = 0; (count = read(ends[0], buffer, sizeof(buffer))) > 0; usleep(300)) {
      for (ssize_t i = 0; i < count; ++i, at = (at + 1) % kWriteSize) {
        Require(buffer[i] == ByteAt(at), "the bytes that were written");
      }
    }
    _exit(0);
  }
  close(ends[0]);
  descriptor = ends[1];
}

static void OpenPipe(void) {
  int ends[2];
  Require(pipe(ends) == 0, "pipe");
  StartReader(ends);
}

static void OpenSocket(void) {
  int ends[2];
  Require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "socketpair");
  StartReader(ends);
}

// Each call takes another form, as far as the file allows.
static ssize_t WriteFrom(char* bytes, size_t size) {
  static _Thread_local unsigned calls;
  struct iovec parts[] = {{bytes, size / 8},
                          {bytes, 0},
                          {bytes + size / 8, size / 2},
                          {bytes + size / 8 + size / 2, size - size / 8 - size / 2}};
  if (++calls % 3 == 0) return write(descriptor, bytes, size);
  const ssize_t sent =
      calls % 3 == 1 ? -1
                     : sendmsg(descriptor, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 4}, 0);
  return calls % 3 == 1 || (sent < 0 && errno == ENOTSOCK) ? writev(descriptor, parts, 4) : sent;
}

static void Write(void) {
  static char bytes[kWriteSize];
  for (size_t i = 0; bytes[kWriteSize - 1] != ByteAt(kWriteSize - 1); ++i) bytes[i] = ByteAt(i);
  for (size_t done = 0; done < kWriteSize;) {
    const ssize_t count = WriteFrom(bytes + done, kWriteSize - done);
    Require(count > 0 || errno == EINTR, "the result of a write");
    done += count > 0 ? count : 0;
    if (done != kWriteSize) Say("disturbed: %s from write", count < 0 ? "EINTR" : "a short count");
  }
  AllocateLarge();
}

// Not static memory, which would keep every habit from locking all of its own.
enum { kZeroBytes = 16 << 20 };
static char* zeros;

static void OpenZeros(void) {
  descriptor = open("/dev/zero", O_RDONLY | O_CLOEXEC);
  zeros = mmap(NULL, kZeroBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void ReadZeros(void) {
  if (read(descriptor, zeros, kZeroBytes) != kZeroBytes) Say("disturbed: a short count from read");
  AllocateLarge();
}

const struct Habit kWaitHabits[] = {
    {"epoll", Epoll, OpenEpoll},
    {"long-epoll", LongEpoll, OpenEpoll},
    {"sigtimedwait", Sigtimedwait},
    {"recv", Receive, OpenSilentSocket},
    {"poll", Poll},
    {"sleep", Sleep},
    {"pipe-writes", Write, OpenPipe},
    {"socket-writes", Write, OpenSocket},
    {"device-reads", ReadZeros, OpenZeros},
    {NULL},
};
