// Lets a host-wide perf event sample only profd's targets: for any other task the kernel stops
// before it copies a register or a byte of stack. For a Dart VM it also reads the thread's tags.

#include <linux/bpf.h>
// The order matters: libbpf's headers need the kernel's types.
#include <bpf/bpf_helpers.h>

#include "collector/dart/thread_words.bpf.h"
#include "collector/perf/filter_settings.h"

// The kernel lets only programs with a GPL-compatible licence read its memory.
char program_license[] SEC("license") = "Dual MIT/GPL";

enum { kMaxProcesses = 65536, kMaxDartProcesses = 1024 };

// Set before the load.
const volatile struct FilterSettings settings;

// The kernel's memory at an address, or 0 if it cannot be read.
static __always_inline __u64 LongAt(__u64 address) {
  __u64 value;
  bpf_probe_read_kernel(&value, sizeof(value), (const void*)address);
  return value;
}

static __always_inline __u32 IntAt(__u64 address) {
  __u32 value;
  bpf_probe_read_kernel(&value, sizeof(value), (const void*)address);
  return value;
}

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
static __always_inline __u32 VisiblePid(__u64 task) {
  const __u64 pid = LongAt(LongAt(task + settings.task_leader) + settings.task_pid);
  const __u32 deepest = IntAt(pid + settings.pid_level);
  for (__u64 level = 0; level <= settings.deepest_level && level <= deepest; ++level) {
    const __u64 number = pid + settings.pid_numbers + level * settings.number_size;
    if (IntAt(LongAt(number + settings.number_namespace) + settings.namespace_inode) ==
        settings.pid_namespace) {
      return IntAt(number + settings.number_id);
    }
  }
  return 0;
}

static __always_inline int IsTarget(__u64 task) {
  const __u32 pid = VisiblePid(task);
  return bpf_map_lookup_elem(&targets, &pid) != 0;
}

SEC("perf_event")
int KeepSample(void* context) {
  // The idle task, which takes most of the ticks on most hosts.
  const __u64 ids = bpf_get_current_pid_tgid();
  if (ids == 0) return 0;
  const __u64 task = bpf_get_current_task();
  const __u32 pid = settings.deepest_level == 0 ? ids >> 32 : VisiblePid(task);
  if (bpf_map_lookup_elem(&targets, &pid) == 0) return 0;
  const struct DartProbe* probe = bpf_map_lookup_elem(&dart_probes, &pid);
  if (probe != 0) {
    struct DartThreadWords words = {};
    ReadDartThread(probe, LongAt(task + settings.task_thread_pointer), &words);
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
  const __u64 parent = context->args[0];
  const __u64 child = context->args[1];
  if (LongAt(child + settings.task_leader) != child) return 0;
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
  const __u64 task = context->args[0];
  if (IntAt(LongAt(task + settings.task_signal) + settings.signal_live_threads) != 0) return 0;
  const __u32 pid = VisiblePid(task);
  bpf_map_delete_elem(&targets, &pid);
  return 0;
}
