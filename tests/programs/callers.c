// Callers above a stack that is deeper than any copy. Usage: callers NAME. Each leaf is named
// after the one caller that leads to it, and all else about their stacks is alike.

#include <string.h>

#include "tests/programs/common.h"

INLINE void Touch(char* buffer, size_t size) {
  memset(buffer, 1, size);
  __asm__ volatile("" : : "r"(buffer) : "memory");
}

static long turns;

FRAME void leaf_of_a(void) { Spin(turns); }
FRAME void leaf_of_b(void) { Spin(turns); }

FRAME void recurse(int depth, void (*leaf)(void)) {
  char buffer[1024];
  Touch(buffer, 8);
  depth > 1 ? recurse(depth - 1, leaf) : leaf();
}

FRAME void caller_a(void) { recurse(200, leaf_of_a); }
FRAME void caller_b(void) { recurse(200, leaf_of_b); }
// It overwrites only the top of what the deep call has left on the stack.
FRAME void shallow_b(void) { recurse(1, leaf_of_b); }

FRAME void huge(void) {
  char buffer[100 * 1024];
  Touch(buffer, sizeof(buffer));
  leaf_of_a();
}

FRAME void untouched(void) {
  char buffer[100 * 1024];
  Touch(buffer, 8);
  leaf_of_a();
}

int main(int argc, char** argv) {
  const long millisecond = 1000000;
  const struct {
    const char* name;
    void (*a)(void);
    long a_turns;
    void (*b)(void);
    long b_turns;
  } plans[] = {{"steady", caller_a, 20 * millisecond, NULL, 0},
               {"huge", huge, 20 * millisecond, NULL, 0},
               {"untouched", untouched, 20 * millisecond, NULL, 0},
               {"fast", caller_a, millisecond / 20, caller_b, millisecond / 20},
               {"medium", caller_a, 3 * millisecond, caller_b, 3 * millisecond},
               {"slow", caller_a, 60 * millisecond, caller_b, 60 * millisecond},
               {"rare", caller_a, 10 * millisecond, caller_b, millisecond / 3},
               {"stale", caller_a, millisecond / 3, shallow_b, millisecond}};
  AwaitGo();
  for (size_t i = 0; i < sizeof(plans) / sizeof(plans[0]); ++i) {
    while (strcmp(plans[i].name, argv[argc - 1]) == 0) {
      turns = plans[i].a_turns;
      plans[i].a();
      turns = plans[i].b_turns;
      if (plans[i].b != NULL) plans[i].b();
    }
  }
  return 2;
}
