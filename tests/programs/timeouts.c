// Makes the calls that fail with EINTR after a plain ptrace stop, with work between them, until it
// is told to end. It then prints how many failed, and how many long ones took half as long again.

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "tests/programs/common.h"

enum { kKinds = 3, kLongMs = 400 };

static atomic_int is_ending, calls, interrupted, stretched;

FRAME void wait_in(long kind, int milliseconds, int epoll, int socket) {
  const struct timespec timeout = {0, milliseconds * 1000000L};
  struct epoll_event event;
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  const double start = Milliseconds(CLOCK_MONOTONIC);
  const long result = kind == 0   ? epoll_wait(epoll, &event, 1, milliseconds)
                      : kind == 1 ? sigtimedwait(&signals, NULL, &timeout)
                                  : recv(socket, &event, 1, 0);
  interrupted += result < 0 && errno == EINTR;
  stretched += milliseconds == kLongMs && Milliseconds(CLOCK_MONOTONIC) - start > 1.5 * kLongMs;
  ++calls;
}

FRAME void* keep_waiting(void* argument) {
  const long number = (long)argument;
  const int milliseconds = number < kKinds ? kLongMs : 1;
  const struct timeval timeout = {0, milliseconds * 1000L};
  const int epoll = epoll_create1(0);
  int sockets[2];
  socketpair(AF_UNIX, SOCK_STREAM, 0, sockets);
  setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
  for (long turn = 0; !is_ending; ++turn) {
    // Of varying length, so that some stops meet the start of the call.
    Spin(turn % 50 * 4000);
    wait_in(number % kKinds, milliseconds, epoll, sockets[0]);
  }
  return NULL;
}

int main(void) {
  pthread_t threads[5 * kKinds];
  const long count = sizeof(threads) / sizeof(threads[0]);
  for (long i = 0; i < count; ++i) pthread_create(&threads[i], NULL, keep_waiting, (void*)i);
  AwaitGo();
  is_ending = 1;
  for (long i = 0; i < count; ++i) pthread_join(threads[i], NULL);
  printf("%d calls: %d interrupted, %d stretched\n", calls, interrupted, stretched);
  return 0;
}
