// The target's commands that need no C++, for a libc that has no C++ library here.

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kForms = 12 };

// Tells a tracer that the program's own code has begun.
__attribute__((constructor)) static void Begin(void) { getppid(); }

// Each form asks for `size` bytes.
static void* Allocate(int form, size_t size) {
  static char text[64 * kForms + 1];
  void* block = NULL;
  switch (form) {
    case 0:
      return malloc(size);
    case 1:
      return calloc(size / 64, 64);
    case 2:
      return realloc(NULL, size);
    case 3:
      return realloc(malloc(0), size);
    case 4:
      return reallocarray(NULL, size / 64, 64);
    case 5:
      return memalign(8, size);
    case 6:
      return memalign(256, size);
    case 7:
      return aligned_alloc(64, size);
    case 8:
    case 9:
      return posix_memalign(&block, form == 8 ? 8 : 512, size) == 0 ? block : NULL;
    case 10:
      return valloc(size);
    default:
      return strdup(memset(text, 'x', size - 1));
  }
}

// NOLINTBEGIN(clang-analyzer-unix.Malloc): the tests look for these leaks.
static void EveryForm(size_t rounds) {
  size_t live = 0;
  for (int form = 0; form < kForms; ++form) {
    const size_t size = (size_t)64 * (form + 1);
    for (size_t i = 0; i < rounds; ++i) {
      free(Allocate(form, size));
      if (Allocate(form, size) != NULL) live += size;
    }
  }
  dprintf(STDOUT_FILENO, "forms %d\ntotal %zu\nlive %zu\n", kForms, 2 * live, live);
}

static void* FreeAndEnd(void* block) {
  free(block);
  return NULL;
}

// Leaves only the block of size + 1, whose realloc fails.
static void FreeIndirectly(size_t size) {
  static void (*const volatile kSavedFree)(void*) = free;
  kSavedFree(malloc(size));
  pthread_t thread;
  pthread_create(&thread, NULL, FreeAndEnd, malloc(size));
  pthread_join(thread, NULL);
  free(realloc(realloc(malloc(size), 100 * size), 1));
  if (realloc(malloc(size + 1), size << 48) != NULL) abort();
}

static void Pile(size_t count, size_t size, size_t free_them) {
  static void* blocks[1000];
  static size_t height;
  while (count-- > 0) blocks[height++] = malloc(size);
  while (free_them && height > 0) free(blocks[--height]);
}

static void Run(char* line) {
  char* rest = line + strcspn(line, " ");
  size_t numbers[3];
  for (int i = 0; i < 3; ++i) numbers[i] = strtoul(rest, &rest, 10);
  if (strstr(line, "forms ") == line) EveryForm(numbers[0]);
  if (strstr(line, "indirect ") == line) FreeIndirectly(numbers[0]);
  if (strstr(line, "pile ") == line) Pile(numbers[0], numbers[1], numbers[2]);
}
// NOLINTEND(clang-analyzer-unix.Malloc)

int main(void) {
  dprintf(STDOUT_FILENO, "ready\n");
  char line[128];
  for (int count = 1; fgets(line, sizeof(line), stdin) != NULL; ++count) {
    Run(line);
    dprintf(STDOUT_FILENO, "done %d.\n", count);
  }
}
