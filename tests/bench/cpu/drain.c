// The least that any sampler can do: it opens the events that profd opens as root, with rings of
// the same size, and throws their records away unread.

#include <asm/perf_regs.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { kMostCpus = 1024, kPageBytes = 4096, kRingBytes = 8 << 20 };

static int Open(int cpu) {
  const __u64 up_to_ip = (2 << PERF_REG_X86_IP) - 1;
  const __u64 r8_to_r15 = 0xff << PERF_REG_X86_R8;
  struct perf_event_attr attributes = {
      .size = sizeof(attributes),
      .type = PERF_TYPE_SOFTWARE,
      .config = PERF_COUNT_SW_CPU_CLOCK,
      .sample_period = 1000000,
      .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_PERIOD |
                     PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
      .sample_regs_user = up_to_ip | r8_to_r15,
      .sample_stack_user = 32 << 10,
      .exclude_idle = 1,
      .exclude_callchain_user = 1,
      .use_clockid = 1,
      .clockid = CLOCK_MONOTONIC,
      .watermark = 1,
      .wakeup_watermark = kRingBytes / 3,
  };
  return (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, 0);
}

int main(void) {
  static struct pollfd events[kMostCpus];
  static struct perf_event_mmap_page* rings[kMostCpus];
  const long cpus = sysconf(_SC_NPROCESSORS_ONLN);
  if (cpus > kMostCpus) return 1;
  for (int cpu = 0; cpu < cpus; ++cpu) {
    events[cpu] = (struct pollfd){.fd = Open(cpu), .events = POLLIN};
    rings[cpu] =
        mmap(NULL, kPageBytes + kRingBytes, PROT_READ | PROT_WRITE, MAP_SHARED, events[cpu].fd, 0);
    if (rings[cpu] == MAP_FAILED) {
      perror("cannot sample");
      return 1;
    }
  }
  puts("ready");
  fflush(stdout);
  while (poll(events, cpus, -1) >= 0) {
    for (int cpu = 0; cpu < cpus; ++cpu) {
      const __u64 head = __atomic_load_n(&rings[cpu]->data_head, __ATOMIC_ACQUIRE);
      __atomic_store_n(&rings[cpu]->data_tail, head, __ATOMIC_RELEASE);
    }
  }
  return 1;
}
