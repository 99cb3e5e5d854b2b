// Lets a host-wide perf event sample only profd's targets: for any other task the kernel stops
// before it copies a register or a byte of stack. It also runs the process's tick probe.

#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>
#include <linux/errno.h>
// The order matters: libbpf's headers need the kernel's types.
#include <bpf/bpf_helpers.h>

#include "collector/perf/per_cpu/filter_settings.h"
#include "runtimes/tick_readers.bpf.h"

// The kernel lets only programs with a GPL-compatible licence read its memory.
char program_license[] SEC("license") = "Dual MIT/GPL";

enum {
  kMaxProcesses = 65536,
  kMaxExitedProcesses = 8192,
  kMaxProbedProcesses = 4096,
  kMaxThreadsAtExit = 128,
};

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

// The pids to sample, as profd's pid namespace numbers them, and whether to follow their forks.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, kMaxProcesses);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, __u32);
  __type(value, __u8);
} targets SEC(".maps");

// Those that have begun to exit, with their CPU time, or 0 if that is unknown. They are sampled to
// the end, since freeing a process's memory can take longer than all the rest of it.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, kMaxExitedProcesses);
  __type(key, __u32);
  __type(value, __u64);
} exited SEC(".maps");

// The targets that have a probe.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, kMaxProbedProcesses);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, __u32);
  __type(value, struct TickProbe);
} tick_probes SEC(".maps");

// By CPU. Each writes to the ring of that CPU's samples: what a probe has read, or a sample with a
// copy of one of the short sizes. The last writes what a probe has read to the heaps' ring.
struct {
  __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
  __type(key, __u32);
  __type(value, __u32);
} outputs SEC(".maps"), short_copies_0 SEC(".maps"), short_copies_1 SEC(".maps"),
    short_copies_2 SEC(".maps"), heap_outputs SEC(".maps");

// RunProbe, once a target needs it. The kernel takes longer to verify that than all the rest.
struct {
  __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, __u32);
} probe_program SEC(".maps");

enum Occasion { kAtTick, kAtEvent, kAtAllocation };

// A tail call takes no arguments, so RunProbe finds them here.
struct ProbeCall {
  __u32 pid;
  __u32 occasion;
};

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct ProbeCall);
} probe_call SEC(".maps");

// How many samples each CPU has kept.
struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, __u64);
} kept SEC(".maps");

// By CPU. profd sets the size.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __type(key, __u32);
  __type(value, struct StarterClock);
} starters SEC(".maps");

// How many steps CPUs have taken on their way online or offline. profd maps this, the only
// variable, so that a look at it takes no system call.
__u64 hotplug_steps;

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

static __always_inline int IsWanted(struct bpf_perf_event_data* context, __u64 task, __u32 pid) {
  __u64* time_at_exit = 0;
  if (bpf_map_lookup_elem(&targets, &pid) == 0) {
    time_at_exit = bpf_map_lookup_elem(&exited, &pid);
    // Once a thread has given up its id, its samples could not say whose they are.
    if (time_at_exit == 0 || LongAt(task + settings.task_pid) == 0) return 0;
  }
  const __u32 cpu = bpf_get_smp_processor_id();
  const struct StarterClock* starter = bpf_map_lookup_elem(&starters, &cpu);
  if (starter == 0) return 0;
  if (context->sample_period == starter->period_ns && bpf_ktime_get_ns() > starter->until_ns)
    return 0;
  // The samples are the only measure of this last stretch. The starter has their mean period.
  if (time_at_exit != 0 && *time_at_exit != 0) *time_at_exit += starter->period_ns;
  return 1;
}

// The sum that the process's CPU clock would give, or 0 if it has too many threads.
static __always_inline __u64 ProcessCpuTime(__u64 signal) {
  const __u64 list = signal + settings.signal_thread_list;
  __u64 time = LongAt(signal + settings.signal_past_cpu_time);
  __u64 node = LongAt(list);
  for (int thread = 0; thread < kMaxThreadsAtExit && node != list; ++thread) {
    time += LongAt(node - settings.task_thread_node + settings.task_cpu_time);
    node = LongAt(node);
  }
  return node == list ? time : 0;
}

// 0 if it is not known.
static __always_inline __u64 UserStackPointer(struct bpf_perf_event_data* context) {
  if ((context->regs.cs & 3) != 0) return context->regs.rsp;
  if (!settings.can_find_user_registers) return 0;
  return LongAt(bpf_task_pt_regs(bpf_get_current_task_btf()) +
                __builtin_offsetof(struct pt_regs, rsp));
}

static __always_inline int EndsWithin(__u64 stack_pointer, __u64 bytes) {
  __u8 last;
  return bpf_probe_read_user(&last, sizeof(last), (const void*)(stack_pointer + bytes - 1)) != 0;
}

// The kernel's copy stops at the first page that it cannot read, but takes its full size in the
// ring. So where such a page is near, an event with a shorter copy writes the very same sample.
static __always_inline int WriteWithShortCopy(struct bpf_perf_event_data* context) {
  const __u64 stack_pointer = UserStackPointer(context);
  if (stack_pointer == 0) return 0;
  __u64 period = context->sample_period;
  long error = -ENOENT;
  if (EndsWithin(stack_pointer, kShortestCopy)) {
    error =
        bpf_perf_event_output(context, &short_copies_0, BPF_F_CURRENT_CPU, &period, sizeof(period));
  } else if (EndsWithin(stack_pointer, kShortestCopy << 1)) {
    error =
        bpf_perf_event_output(context, &short_copies_1, BPF_F_CURRENT_CPU, &period, sizeof(period));
  } else if (EndsWithin(stack_pointer, kShortestCopy << 2)) {
    error =
        bpf_perf_event_output(context, &short_copies_2, BPF_F_CURRENT_CPU, &period, sizeof(period));
  }
  // A full ring has counted it as lost.
  return error == 0 || error == -ENOSPC;
}

static __always_inline __u32 CurrentPid(__u64 task) {
  return settings.deepest_level == 0 ? bpf_get_current_pid_tgid() >> 32 : VisiblePid(task);
}

// Writes what the probe reads, and then ends as the program that it has taken over from would.
SEC("perf_event")
int RunProbe(struct bpf_perf_event_data* context) {
  const __u32 only_key = 0;
  const struct ProbeCall* call = bpf_map_lookup_elem(&probe_call, &only_key);
  void* space = TickSpace();
  if (call == 0 || space == 0) return 1;
  const struct TickProbe* probe = bpf_map_lookup_elem(&tick_probes, &call->pid);
  if (probe != 0) {
    const int of_heap = call->occasion == kAtAllocation;
    const struct Tick tick = {LongAt(bpf_get_current_task() + settings.task_thread_pointer),
                              (__u64)call->pid << 32 | of_heap};
    const __u64 size = RunTickProbe(probe, tick, space) % kTickSpaceBytes;
    bpf_perf_event_output(context, of_heap ? (void*)&heap_outputs : (void*)&outputs,
                          BPF_F_CURRENT_CPU, space, size);
  }
  return call->occasion != kAtTick || !WriteWithShortCopy(context);
}

// It returns only if the process has no probe.
static __always_inline void HandOverToProbe(struct bpf_perf_event_data* context, __u32 pid,
                                            enum Occasion occasion) {
  if (bpf_map_lookup_elem(&tick_probes, &pid) == 0) return;
  const __u32 only_key = 0;
  struct ProbeCall* call = bpf_map_lookup_elem(&probe_call, &only_key);
  if (call == 0) return;
  *call = (struct ProbeCall){pid, occasion};
  bpf_tail_call(context, &probe_program, 0);
}

// These two are for events on the targets' own threads, and keep every sample.
SEC("perf_event")
int ProbeAtEvent(struct bpf_perf_event_data* context) {
  HandOverToProbe(context, CurrentPid(bpf_get_current_task()), kAtEvent);
  return 1;
}

SEC("perf_event")
int ProbeAtAllocation(struct bpf_perf_event_data* context) {
  HandOverToProbe(context, CurrentPid(bpf_get_current_task()), kAtAllocation);
  return 1;
}

SEC("perf_event")
int KeepSample(struct bpf_perf_event_data* context) {
  // The idle task, which takes most of the ticks on most hosts.
  if (bpf_get_current_pid_tgid() == 0) return 0;
  const __u64 task = bpf_get_current_task();
  const __u32 pid = CurrentPid(task);
  if (!IsWanted(context, task, pid)) return 0;
  const __u32 only_key = 0;
  __u64* count = bpf_map_lookup_elem(&kept, &only_key);
  if (count != 0) ++*count;
  HandOverToProbe(context, pid, kAtTick);
  return !WriteWithShortCopy(context);
}

// This runs before the child does, so the child misses no sample. It also clears whatever an
// earlier holder of the child's pid may have left.
SEC("raw_tp/sched_process_fork")
int FollowFork(struct bpf_raw_tracepoint_args* context) {
  const __u64 parent = context->args[0];
  const __u64 child = context->args[1];
  if (LongAt(child + settings.task_leader) != child) return 0;
  const __u32 pid = VisiblePid(child);
  const __u32 parent_pid = VisiblePid(parent);
  const __u8* follows = bpf_map_lookup_elem(&targets, &parent_pid);
  bpf_map_delete_elem(&exited, &pid);
  if (pid != 0 && follows != 0 && *follows) {
    const __u8 follow = 1;
    bpf_map_update_elem(&targets, &pid, &follow, BPF_ANY);
    const struct TickProbe* probe = bpf_map_lookup_elem(&tick_probes, &parent_pid);
    if (probe != 0 && probe->is_inherited) bpf_map_update_elem(&tick_probes, &pid, probe, BPF_ANY);
  } else {
    bpf_map_delete_elem(&targets, &pid);
  }
  return 0;
}

SEC("raw_tp/sched_process_exit")
int NoteExit(struct bpf_raw_tracepoint_args* context) {
  const __u64 task = context->args[0];
  const __u64 signal = LongAt(task + settings.task_signal);
  if (IntAt(signal + settings.signal_live_threads) != 0) return 0;
  const __u32 pid = VisiblePid(task);
  bpf_map_delete_elem(&tick_probes, &pid);
  if (bpf_map_lookup_elem(&targets, &pid) == 0) return 0;
  const __u64 cpu_time = ProcessCpuTime(signal);
  bpf_map_update_elem(&exited, &pid, &cpu_time, BPF_ANY);
  bpf_map_delete_elem(&targets, &pid);
  return 0;
}

// A CPU that goes offline loses its events for good, and tells no one. A suspend does the same.
SEC("raw_tp/cpuhp_exit")
int CountHotplugStep(void) {
  __sync_fetch_and_add(&hotplug_steps, 1);
  return 0;
}
