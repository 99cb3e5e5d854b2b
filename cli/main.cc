#include <malloc.h>

#include <algorithm>
#include <csignal>

#include "cli/commands.h"

int main(int argc, char** argv) {
  // A closed pipe becomes an error of the write, so the exit status stays one of the three.
  signal(SIGPIPE, SIG_IGN);
  // Fresh pages cost more than what is done with them, so freed memory is kept and used again.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  return profd::RunProfctl({argv + std::min(argc, 1), argv + argc});
}
