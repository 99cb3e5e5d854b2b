// Calls through every kind of PLT entry.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int chosen(void) { return 1; }
static int (*choose(void))(void) { return chosen; }
int indirect(void) __attribute__((ifunc("choose")));

// A function whose address is taken as well is called through .plt.got.
int (*volatile taken)(const char*);

int main(int argc, char** argv) {
  taken = puts;
  puts(argv[0]);
  return (int)strtol(argv[argc - 1], NULL, 10) + indirect() + (int)strlen(argv[0]);
}
