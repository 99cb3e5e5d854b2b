// Takes 120,000 page faults in one function and 40,000 in another, and then sleeps 200 times.

#include <sys/mman.h>
#include <unistd.h>

#include "tests/programs/common.h"

enum { kPage = 4096, kBlock = 1000 * kPage };

INLINE void Fault(int thousands) {
  for (int round = 0; round < thousands; ++round) {
    volatile char* block =
        mmap(NULL, kBlock, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void*)block, kBlock, MADV_NOHUGEPAGE);
    for (int at = 0; at < kBlock; at += kPage) block[at] = 1;
    munmap((void*)block, kBlock);
  }
}

FRAME void many(void) { Fault(120); }
FRAME void few(void) { Fault(40); }

FRAME void naps(void) {
  for (int nap = 0; nap < 200; ++nap) usleep(2000);
}

int main(void) {
  AwaitGo();
  many();
  few();
  naps();
  return 0;
}
