// Once told to, keeps up one kind of change for ever, at about a twentieth of a core.
//
// usage: churn processes|heap

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/common.h"

enum { kBlocks = 4096, kLargestBlock = 4096 };

// Every other child calls exec.
FRAME void start_processes(const char* self) {
  for (unsigned count = 0;; ++count) {
    if (fork() == 0) {
      Burn(1);
      if (count % 2 == 0) execl(self, self, "child", NULL);
      _exit(0);
    }
    wait(NULL);
    usleep(50000);
  }
}

FRAME void replace_blocks(void) {
  static void* blocks[kBlocks];
  for (unsigned count = 0;; ++count) {
    void** block = &blocks[random() % kBlocks];
    free(*block);
    *block = malloc(1 + random() % kLargestBlock);
    Spin(2000);
    if (count % 256 == 0) usleep(10000);
  }
}

int main(int argc, char** argv) {
  const char* kind = argv[argc - 1];
  if (strcmp(kind, "child") == 0) {
    Burn(1);
    return 0;
  }
  AwaitGo();
  if (strcmp(kind, "processes") == 0) start_processes(argv[0]);
  replace_blocks();
}
