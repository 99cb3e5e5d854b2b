// Habits that block in the system calls that a stop with ptrace can cut short or start over.

#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "tests/harm/programs/awkward.h"

static _Thread_local int descriptor;

static int64_t Milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// Each `wait` returns 0 or EAGAIN when its time is up.
static void CheckWait(const char* name, int (*wait)(int), int timeout, int lateness) {
  const int64_t start = Milliseconds();
  const int result = wait(timeout);
  if (result < 0 && errno == EINTR) {
    Say("disturbed: EINTR from %s", name);
    return;
  }
  Require(result == 0 || (result < 0 && errno == EAGAIN), "the result of a wait");
  const int64_t waited = Milliseconds() - start;
  // A socket's timeout counts in ticks, of up to 10 ms.
  Require(waited >= timeout - 10, "a wait ended early");
  Require(waited <= timeout + lateness, "a wait ended late");
  AllocateLarge();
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

// Another process reads slowly, so that each write blocks with a part done.
static void StartReader(const int ends[2]) {
  const pid_t reader = fork();
  Require(reader >= 0, "fork");
  if (reader == 0) {
    close(ends[1]);
    static char buffer[1 << 16];
    while (read(ends[0], buffer, sizeof(buffer)) > 0) usleep(300);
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

static void Write(void) {
  static char zeros[kWriteSize];
  const ssize_t count = write(descriptor, zeros, kWriteSize);
  Require(count > 0 || errno == EINTR, "the result of a write");
  if (count != kWriteSize) Say("disturbed: %s from write", count < 0 ? "EINTR" : "a short count");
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
    {NULL},
};
