// A library with the kinds of symbol that are easy to get wrong. It is built in source order.
#include <stdlib.h>

int tiny_export(void) { return 1; }

static __attribute__((noinline)) long hot_static(long count) {
  volatile long total = 0;
  for (long i = 0; i < count; ++i) total += i;
  return total;
}

long calls_hot_static(long count) { return hot_static(count) + 1; }

// As in glibc, the public name is a weak alias of the one in the source.
__attribute__((visibility("hidden"), always_inline)) inline long internal_grab(long size) {
  return size * size + 7;
}
extern long internal_grab(long size);
long reserved_grab(long size) __asm__("__lib_grab") __attribute__((alias("internal_grab")));
long grab(long size) __attribute__((weak, alias("internal_grab")));
long inlines_grab(long size) { return internal_grab(size) / 3; }

static int (*choose_variant(void))(void) { return tiny_export; }
int dispatched(void) __attribute__((ifunc("choose_variant")));

__attribute__((noinline, cold)) void complain(long value) { srand((unsigned)value); }

long has_cold_part(long value) {
  if (value < 0) {
    complain(value);
    complain(value + 1);
  }
  return hot_static(value) * 2;
}
