// Hands profd files, names, unwind rules and shared memory that are damaged, huge or slow to
// digest.

#define _GNU_SOURCE
#include <elf.h>

#include "agent/sdk/profd.h"
#include "tests/hostile/hostile.h"

static int NewCopy(int number) {
  char path[32];
  snprintf(path, sizeof(path), "copy-%d", number);
  const int file = open(path, O_RDWR | O_CREAT, 0644);
  CopySelfTo(file);
  return file;
}

// All that follows its code comes and goes: unwind tables, symbols and debug information.
static void TruncateMappedFiles(void) {
  for (int round = 0;; ++round, SayDoneInTime()) {
    const int file = NewCopy(round % 8);
    char* code = MapCode(file, NULL);
    for (int turn = 0; turn < 40; ++turn) {
      CHECK(ftruncate(file, CodeBytes()) == 0);
      SpinnerIn(code)(500000);
      lseek(file, 0, SEEK_SET);
      CopySelfTo(file);
      SpinnerIn(code)(500000);
    }
    close(file);
  }
}

static void MapCorruptFiles(void) {
  enum { kCopies = 40 };
  Spinner spinners[kCopies];
  for (int number = 0; number < kCopies; ++number) {
    const int file = NewCopy(number);
    Elf64_Ehdr header;
    CHECK(pread(file, &header, sizeof(header), 0) == sizeof(header));
    for (int count = 8 << number % 8; count > 0; --count) {
      const char byte = (char)random();
      CHECK(pwrite(file, &byte, 1, CodeBytes() + random() % (header.e_shoff - CodeBytes())) == 1);
    }
    // Otherwise one copy would stand in for all.
    const struct timespec times[] = {{number, 0}, {number, 0}};
    futimens(file, times);
    spinners[number] = SpinnerIn(MapCode(file, NULL));
  }
  for (int turn = 0;; ++turn, SayDoneInTime()) spinners[turn % kCopies](1000000);
}

static void PublishSparseMap(void) {
  const Spinner spinner = GenerateSpinner(MapAnonymousCode(kPage));
  char path[32];
  snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
  const int map = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0644);
  CHECK(ftruncate(map, (off_t)10 << 30) == 0);
  dprintf(map, "\n%lx 6 after_the_hole\n", (unsigned long)spinner);
  SpinForEver(spinner);
}

static void ScribbleOnSharedMemory(void) {
  profd_set_user_tag(profd_make_tag("Before"));
  char line[256];
  unsigned long start = 0;
  unsigned long end = 0;
  FILE* maps = fopen("/proc/self/maps", "r");
  CHECK(maps != NULL);
  while (end == 0 && fgets(line, sizeof(line), maps) != NULL) {
    if (strstr(line, PROFD_MEMFD_NAME) == NULL) continue;
    char* dash = NULL;
    start = strtoul(line, &dash, 16);
    end = strtoul(dash + 1, NULL, 16);
  }
  CHECK(end > start);
  Burn(300);
  uint64_t* words = (uint64_t*)start;
  for (;; SayDoneInTime()) {
    // Counts and offsets lie at the start, and small numbers pass more checks.
    const size_t reach = (end - start) / sizeof(uint64_t) >> random() % 16;
    words[random() % (reach + 1) % ((end - start) / sizeof(uint64_t))] =
        ((uint64_t)random() << 33 ^ random()) >> random() % 64;
    for (int fd = 3; fd < 8; ++fd) (void)!ftruncate(fd, 0);
    Spin(2000);
  }
}

// Each type is made of the one before, twice, so the whole name would have 2^34 parts.
#define TWICE(type) "S0_IS" #type "_S" #type "_E"
#define TWICE_EACH(a, b, c) TWICE(a) TWICE(b) TWICE(c)
FRAME void endless_name(long turns) __asm__("_Z1f1A1BIS_S_E" TWICE_EACH(1, 2, 3) TWICE_EACH(4, 5, 6)
                                                TWICE_EACH(7, 8, 9) TWICE_EACH(A, B, C)
                                                    TWICE_EACH(D, E, F) TWICE_EACH(G, H, I)
                                                        TWICE_EACH(J, K, L) TWICE_EACH(M, N, O)
                                                            TWICE_EACH(P, Q, R) TWICE_EACH(S, T, U)
                                                                TWICE_EACH(V, W, X));
void endless_name(long turns) { Spin(turns); }

static void RunUnderAnEndlessName(void) { SpinForEver(endless_name); }

// Calls `then` from `depth` frames down. Each register of each frame has a rule that loops until it
// is given up on: DW_CFA_val_expression, of DW_OP_skip -3.
void costly_frames(long depth, void (*then)(void));
__asm__(
    ".text; .type costly_frames, @function; costly_frames: .cfi_startproc\n"
    ".irp register, 0, 1, 2, 3, 4, 5, 6, 8, 9, 10, 11, 12, 13, 14, 15\n"
    ".cfi_escape 0x16, \\register, 3, 0x2f, 0xfd, 0xff\n"
    ".endr\n"
    "push %rax; .cfi_def_cfa_offset 16\n"
    "dec %rdi; jz 1f; call costly_frames; jmp 2f\n"
    "1: call *%rsi\n"
    "2: pop %rax; .cfi_def_cfa_offset 8; ret\n"
    ".cfi_endproc; .size costly_frames, . - costly_frames");

FRAME void three_quarters(void) { Spin(2100000); }
FRAME void one_quarter(void) { Spin(700000); }

static void RunUnderCostlyRules(void) {
  FOR_CPU_MS(1500) {
    costly_frames(200, three_quarters);
    costly_frames(200, one_quarter);
  }
  puts("done");
  fflush(stdout);
  pause();
}

int main(int argc, char** argv) {
  static const struct Trick kTricks[] = {{"truncated", TruncateMappedFiles},
                                         {"corrupt", MapCorruptFiles},
                                         {"sparse", PublishSparseMap},
                                         {"scribbled", ScribbleOnSharedMemory},
                                         {"endless_name", RunUnderAnEndlessName},
                                         {"costly_rules", RunUnderCostlyRules},
                                         {NULL, NULL}};
  return Play(kTricks, argv[argc - 1]);
}
