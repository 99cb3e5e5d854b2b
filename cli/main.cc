
#include <algorithm>
#include <csignal>

#include "base/heap/heap_pages.h"
#include "cli/commands.h"

int main(int argc, char** argv) {
  // A closed pipe becomes an error of the write, so the exit status stays one of the three.
  signal(SIGPIPE, SIG_IGN);
  profd::GrowHeapInHugePages();
  return profd::RunProfctl({argv + std::min(argc, 1), argv + argc});
}
