// Lets a host-wide perf event sample only profd's targets: for any other task the kernel stops
// before it copies a register or a byte of stack. For a Dart VM it also reads the thread's tags.

#include <linux/bpf.h>
// The order matters: libbpf's headers need the kernel's types.
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "collector/dart/thread_words.bpf.h"

// The kernel lets only programs with a GPL-compatible licence read its memory.
char program_license[] SEC("license") = "Dual MIT/GPL";

// The kernel's types, cut down to the fields used here. libbpf finds their real offsets at load.
// NOLINTBEGIN(readability-identifier-naming)
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct ns_common {
  unsigned int inum;
};
struct pid_namespace {
  struct ns_common ns;
};
struct upid {
  int nr;
  struct pid_namespace* ns;
};
struct pid {
  unsigned int level;
  struct upid numbers[];
};
typedef struct {
  int counter;
} atomic_t;
struct signal_struct {
  atomic_t live;
};
struct thread_struct {
  unsigned long fsbase;
};
struct task_struct {
  struct thread_struct thread;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  struct signal_struct* signal;
};
#pragma clang attribute pop
// NOLINTEND(readability-identifier-naming)

enum { kMaxPidNamespaceLevel = 32, kMaxProcesses = 65536, kMaxDartProcesses = 1024 };

// Set before the load. target_filter.cc has the same layout.
const volatile struct Settings {
  __u32 pid_namespace;
  __u32 follow_children;
} settings;

// The pids to sample, as profd's pid namespace numbers them. The values mean nothing.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, kMaxProcesses);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, __u32);
  __type(value, __u8);
} targets SEC(".maps");

// Those of them whose Dart tags are read.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, kMaxDartProcesses);
  __type(key, __u32);
  __type(value, struct DartProbe);
} dart_probes SEC(".maps");

// By CPU. Each writes to the ring of that CPU's samples.
struct {
  __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
  __type(key, __u32);
  __type(value, __u32);
} outputs SEC(".maps");

// How many samples each CPU has kept.
struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, __u64);
} kept SEC(".maps");

// 0 if the task is outside profd's pid namespace.
static __always_inline __u32 VisiblePid(struct task_struct* task) {
  struct pid* pid = BPF_CORE_READ(task, group_leader, thread_pid);
  const unsigned int deepest = BPF_CORE_READ(pid, level);
  char* numbers = (char*)pid + bpf_core_field_offset(pid->numbers);
  for (unsigned int level = 0; level <= kMaxPidNamespaceLevel && level <= deepest; ++level) {
    struct upid* number = (void*)(numbers + level * bpf_core_type_size(struct upid));
    if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace) {
      return BPF_CORE_READ(number, nr);
    }
  }
  return 0;
}

static __always_inline int IsTarget(struct task_struct* task) {
  const __u32 pid = VisiblePid(task);
  return bpf_map_lookup_elem(&targets, &pid) != 0;
}

SEC("perf_event")
int KeepSample(void* context) {
  // The idle task, which takes most of the ticks on most hosts.
  if (bpf_get_current_pid_tgid() == 0) return 0;
  struct task_struct* task = (struct task_struct*)bpf_get_current_task();
  const __u32 pid = VisiblePid(task);
  if (bpf_map_lookup_elem(&targets, &pid) == 0) return 0;
  const struct DartProbe* probe = bpf_map_lookup_elem(&dart_probes, &pid);
  if (probe != 0) {
    struct DartThreadWords words = {};
    ReadDartThread(probe, BPF_CORE_READ(task, thread.fsbase), &words);
    bpf_perf_event_output(context, &outputs, BPF_F_CURRENT_CPU, &words, sizeof(words));
  }
  const __u32 only_key = 0;
  __u64* count = bpf_map_lookup_elem(&kept, &only_key);
  if (count != 0) ++*count;
  return 1;
}

// This runs before the child does, so the child misses no sample. It also clears whatever an
// earlier holder of the child's pid may have left.
SEC("raw_tp/sched_process_fork")
int FollowFork(struct bpf_raw_tracepoint_args* context) {
  struct task_struct* parent = (struct task_struct*)context->args[0];
  struct task_struct* child = (struct task_struct*)context->args[1];
  if (BPF_CORE_READ(child, group_leader) != child) return 0;
  const __u32 pid = VisiblePid(child);
  const __u8 present = 1;
  if (pid != 0 && settings.follow_children && IsTarget(parent)) {
    bpf_map_update_elem(&targets, &pid, &present, BPF_ANY);
  } else {
    bpf_map_delete_elem(&targets, &pid);
  }
  return 0;
}

SEC("raw_tp/sched_process_exit")
int ForgetProcess(struct bpf_raw_tracepoint_args* context) {
  struct task_struct* task = (struct task_struct*)context->args[0];
  if (BPF_CORE_READ(task, signal, live.counter) != 0) return 0;
  const __u32 pid = VisiblePid(task);
  bpf_map_delete_elem(&targets, &pid);
  return 0;
}
