// Ways in which code gets into a process. Usage: loading SCENE early|late FILE
// An early scene has loaded its code before it is ready.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "tests/field/programs/scene.h"

typedef void (*Function)(void);

static const char* file;
static Function loaded[2];

static int CopyIntoMemory(void) {
  const int memory = memfd_create("copy", 0);
  Check(sendfile(memory, open(file, O_RDONLY), NULL, 1 << 30) > 0, "sendfile");
  return memory;
}

static Function Find(void* library) {
  Check(library != NULL, dlerror());
  return (Function)dlsym(library, "run");
}

static void exec_from_memory(void) {
  char* arguments[] = {"copy", NULL};
  Check(fexecve(CopyIntoMemory(), arguments, environ) == 0, "fexecve");
}

static void library_from_memory(void) {
  char path[32];
  snprintf(path, sizeof(path), "/proc/self/fd/%d", CopyIntoMemory());
  loaded[0] = Find(dlopen(path, RTLD_NOW));
}

static void library_twice(void) {
  loaded[0] = Find(dlopen(file, RTLD_NOW));
  loaded[1] = Find(dlmopen(LM_ID_NEWLM, file, RTLD_NOW));
}

static int FindText(struct dl_phdr_info* module, size_t size, void* text) {
  if (size == 0 || strcmp(module->dlpi_name, file) != 0) return 0;
  for (const ElfW(Phdr)* segment = module->dlpi_phdr;; ++segment) {
    if (segment->p_type != PT_LOAD || (segment->p_flags & PF_X) == 0) continue;
    *(char**)text = (char*)(module->dlpi_addr + segment->p_vaddr);
    return 1;
  }
}

// The library's text is one page.
static char* LoadText(void) {
  loaded[0] = Find(dlopen(file, RTLD_NOW));
  char* text = NULL;
  dl_iterate_phdr(FindText, (void*)&text);
  return text;
}

// As tools do that back text with huge pages.
static void moved_text(void) {
  char* text = LoadText();
  char* copy = mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(copy, text, 4096);
  Check(mprotect(copy, 4096, PROT_READ | PROT_EXEC) == 0, "mprotect");
  Check(mremap(copy, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, text) == text, "mremap");
}

// As tools do that patch it.
static void unprotected_text(void) {
  char* text = LoadText();
  Check(mprotect(text, 4096, PROT_READ | PROT_WRITE) == 0, "mprotect");
  *(volatile char*)text = *text;
  Check(mprotect(text, 4096, PROT_READ | PROT_EXEC) == 0, "mprotect");
}

int main(int argc, char** argv) {
  const struct Scene scenes[] = {SCENE(exec_from_memory), SCENE(library_from_memory),
                                 SCENE(library_twice),    SCENE(moved_text),
                                 SCENE(unprotected_text), {0}};
  if (argc != 4) return 2;
  file = argv[3];
  const int is_late = strcmp(argv[2], "late") == 0;
  if (is_late) AwaitGo();
  Play(scenes, argv[1]);
  if (!is_late) AwaitGo();
  for (int i = 0; i < 2 && loaded[i] != NULL; ++i) loaded[i]();
  puts("finished");
  AwaitGo();
  return 0;
}
