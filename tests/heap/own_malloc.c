// An allocator that profd cannot know.

#include <stddef.h>
#include <string.h>

static _Alignas(16) char arena[1 << 20];
static size_t used;

void* malloc(size_t size) {
  void* block = arena + used;
  used += (size + 15) & ~(size_t)15;
  return block;
}

void free(void* block) { (void)block; }

void* realloc(void* block, size_t size) {
  return block == NULL ? malloc(size) : memmove(malloc(size), block, size);
}
