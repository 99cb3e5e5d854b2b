// Places in which generated code lives. It publishes its function in a perf map, as "<generated>".
// Usage: code_homes SCENE early|late|nameless. An early scene has generated its code before it is
// ready. A nameless one is late, and publishes nothing.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include "tests/field/programs/scene.h"

enum { kPage = 4096, kRun = PROT_READ | PROT_EXEC, kAll = kRun | PROT_WRITE };

static const unsigned char kLoop[] = {
    0x55,                          // push rbp
    0x48, 0x89, 0xe5,              // mov rbp, rsp
    0xb9, 0x00, 0x00, 0x10, 0x00,  // mov ecx, 1 << 20
    0xff, 0xc9,                    // dec ecx
    0x75, 0xfc,                    // jnz the dec
    0x5d,                          // pop rbp
    0xc3,                          // ret
};

static char* code;
// The stack's scene needs a page that outlasts it.
static char* page_of_the_stack;

static char* Map(size_t size, int protection, int flags, int file) {
  char* memory = mmap(NULL, size, protection, flags, file, 0);
  Check(memory != MAP_FAILED, "mmap");
  return memory;
}

static char* Fill(char* memory) { return memcpy(memory, kLoop, sizeof(kLoop)); }

static void Unprotect(char* page) {
  Check(mprotect(page, kPage, kAll) == 0, "mprotect");
  code = Fill(page);
}

static void MapTwice(int file) {
  Check(ftruncate(file, kPage) == 0, "ftruncate");
  code = Map(kPage, kRun, MAP_SHARED, file);
  Fill(Map(kPage, PROT_WRITE, MAP_SHARED, file));
  close(file);
}

static void memfd_mapped_twice(void) { MapTwice(memfd_create("code", 0)); }

static void plain_file(void) { MapTwice(open("code", O_RDWR | O_CREAT | O_TRUNC, 0600)); }

static void deleted_file(void) {
  const int file = open("gone", O_RDWR | O_CREAT, 0600);
  unlink("gone");
  MapTwice(file);
}

static void system_v_memory(void) {
  const int id = shmget(IPC_PRIVATE, kPage, 0700);
  code = shmat(id, NULL, SHM_EXEC | SHM_RDONLY);
  Fill(shmat(id, NULL, 0));
  shmctl(id, IPC_RMID, NULL);
}

static void shared_anonymous(void) {
  code = Fill(Map(kPage, kAll, MAP_SHARED | MAP_ANONYMOUS, -1));
}

static void dev_zero(void) {
  code = Fill(Map(kPage, kAll, MAP_PRIVATE, open("/dev/zero", O_RDWR)));
}

static void heap(void) { Unprotect(aligned_alloc(kPage, kPage)); }

static void stack(void) { Unprotect(page_of_the_stack); }

static void program_data(void) {
  static __attribute__((aligned(kPage))) char data[kPage] = {1};
  Unprotect(data);
}

// The kernel reports none of the moves below.
static void MoveTo(char* place) {
  char* first = Fill(Map(kPage, kAll, MAP_PRIVATE | MAP_ANONYMOUS, -1));
  code = mremap(first, kPage, kPage, MREMAP_MAYMOVE | MREMAP_FIXED, place);
  Check(code == place, "mremap");
}

static void moved(void) { MoveTo(Map(kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1)); }

static void moved_over_a_library(void) {
  void* library = dlopen("./libhot.so", RTLD_NOW);
  Check(library != NULL, dlerror());
  const uintptr_t text = (uintptr_t)dlsym(library, "run") / kPage * kPage;
  dlclose(library);
  Check(mmap((void*)text, kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
             0) == (void*)text,
        "mmap");
  MoveTo((char*)text);
}

static void Publish(void) {
  char path[32];
  snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
  const int map = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
  dprintf(map, "%lx %zx <generated>\n", (unsigned long)code, sizeof(kLoop));
}

FRAME void enter(void) { FOR_CPU_MS(kSceneMs)((void (*)(void))code)(); }

int main(int argc, char** argv) {
  const struct Scene scenes[] = {SCENE(memfd_mapped_twice),
                                 SCENE(plain_file),
                                 SCENE(deleted_file),
                                 SCENE(system_v_memory),
                                 SCENE(shared_anonymous),
                                 SCENE(dev_zero),
                                 SCENE(heap),
                                 SCENE(stack),
                                 SCENE(program_data),
                                 SCENE(moved),
                                 SCENE(moved_over_a_library),
                                 {0}};
  if (argc != 3) return 2;
  char room[2 * kPage];
  page_of_the_stack = room + -(uintptr_t)room % kPage;
  const int is_late = strcmp(argv[2], "early") != 0;
  if (is_late) AwaitGo();
  Play(scenes, argv[1]);
  if (strcmp(argv[2], "nameless") != 0) Publish();
  if (!is_late) AwaitGo();
  enter();
  puts("finished");
  AwaitGo();
  return 0;
}
