// Functions with the same machine code, and a true alias. It is compiled twice, once with SECOND.

#define FRAME __attribute__((noinline, used))
#define SPIN(turns) \
  for (long i = 0; i < (turns); i++) __asm__ volatile("")

#ifdef SECOND
FRAME static void in_second_file(void) { SPIN(3000); }
#else
static inline void step_a(void) { SPIN(1000); }
static inline void step_b(void) { SPIN(1000); }
FRAME void parse(void) { step_a(); }
FRAME void parse_request(void) { step_b(); }

FRAME static void first_static(void) { SPIN(2000); }
FRAME static void second_static(void) { SPIN(2000); }

FRAME static void in_first_file(void) { SPIN(3000); }

FRAME void take(void) { SPIN(4000); }
// NOLINTNEXTLINE(clang-diagnostic-reserved-identifier)
void __libc_take(void) __attribute__((alias("take")));

int main(void) { return 0; }
#endif
