// What the programs that mistreat profd have in common. Each takes the name of what it is to do,
// says "done" when it has done enough of that, and carries on until it is killed.
#pragma once

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/programs/common.h"

enum { kPage = 4096, kEnoughMs = 1200 };

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

// The linker's. This program's code has the same offset in the file as in memory.
extern char __executable_start[], etext[];  // NOLINT

typedef void (*Spinner)(long turns);

// It touches no data, so it runs from any copy of this program.
FRAME static void spin_in_copy(long turns) { Spin(turns); }

INLINE size_t CodeBytes(void) { return (etext - __executable_start + kPage - 1) / kPage * kPage; }

INLINE void CopySelfTo(int file) {
  const int self = open("/proc/self/exe", O_RDONLY);
  CHECK(self >= 0 && file >= 0);
  while (sendfile(file, self, NULL, 1 << 20) > 0) {
  }
  close(self);
}

INLINE char* MapCode(int file, void* at) {
  char* code = mmap(at, CodeBytes(), PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
  CHECK(code != MAP_FAILED);
  return code;
}

INLINE Spinner SpinnerIn(char* code) {
  return (Spinner)(code + ((char*)spin_in_copy - __executable_start));
}

// dec rdi; jnz back; ret. It ends where the page does.
INLINE Spinner GenerateSpinner(char* page) {
  static const unsigned char kCode[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
  return (Spinner)memcpy(page + kPage - sizeof(kCode), kCode, sizeof(kCode));
}

INLINE char* MapAnonymousCode(size_t size) {
  char* code =
      mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(code != MAP_FAILED);
  return code;
}

// To be called again and again, once enough has been done.
INLINE void SayDoneInTime(void) {
  static double start;
  static int has_said;
  const double now = Milliseconds(CLOCK_MONOTONIC);
  if (start == 0) start = now;
  if (has_said || now - start < kEnoughMs) return;
  has_said = 1;
  puts("done");
  fflush(stdout);
}

INLINE void SpinForEver(Spinner spinner) {
  for (;; SayDoneInTime()) spinner(1000000);
}

struct Trick {
  const char* name;
  void (*play)(void);
};

// `tricks` ends with a null name.
INLINE int Play(const struct Trick* tricks, const char* name) {
  while (tricks->name != NULL && strcmp(tricks->name, name) != 0) ++tricks;
  CHECK(tricks->name != NULL);
  AwaitGo();
  tricks->play();
  return 1;
}
