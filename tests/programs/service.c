// A main thread that parses and renders, in shares that its arguments set, and a thread named
// "indexer". It leaks from two places. Usage: service PARSE_MS RENDER_MS INDEX_MS

#include <pthread.h>
#include <sys/prctl.h>

#include "tests/programs/common.h"

enum { kRounds = 20 };

void* volatile leaked;

FRAME void keep_name(void) { leaked = malloc(100); }
FRAME void keep_page(void) { leaked = malloc(5000); }

FRAME void parse(double ms) {
  keep_name();
  Burn(ms);
}

FRAME void render(double ms) {
  keep_page();
  Burn(ms);
}

FRAME void* build_index(void* ms) {
  prctl(PR_SET_NAME, "indexer");
  Burn(strtod(ms, NULL));
  return NULL;
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  pthread_t indexer;
  pthread_create(&indexer, NULL, build_index, argv[3]);
  for (int round = 0; round < kRounds; ++round) {
    parse(strtod(argv[1], NULL) / kRounds);
    render(strtod(argv[2], NULL) / kRounds);
  }
  return pthread_join(indexer, NULL);
}
