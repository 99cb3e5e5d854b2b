// The profd SDK: tells the profiler what a thread is doing, what generated code is called, and
// which objects a runtime allocates.
//
// Copy this file into your project and include it from C99 or C++11, in as many source files and
// shared libraries as you like. There is nothing to link and nothing to start. Every function is
// thread-safe, takes no lock and preserves errno; none may be called from a signal handler. With
// PROFD_DISABLE defined, or anywhere but on x86-64 Linux, they all do nothing.
//
// In order: the types, the layout of the memory shared with profd, the functions, and their
// implementation. docs/sdk.md is the manual.

#ifndef PROFD_H_
#define PROFD_H_

#include <stddef.h>
#include <stdint.h>

// NOLINTBEGIN: this is C, and can use no library but libc.

// ---- Types --------------------------------------------------------------------------------------

// A name that was registered, or one of the constants below. It is valid in every thread, for the
// life of the process and of its forks.
typedef uint32_t profd_tag;

enum {
  // No tag. profd then infers the VM tag from the stack, and calls the user tag Default.
  PROFD_TAG_NONE = 0,
  // Shown as [Unknown Tag]. Registering a name gives this when there is no room for it.
  PROFD_TAG_UNKNOWN = 1,
  PROFD_VM_MANAGED = 2,
  PROFD_VM_NATIVE = 3,
  PROFD_VM_RUNTIME = 4,
  PROFD_VM_VM = 5,
  PROFD_VM_COMPILE_OPTIMIZED = 6,
  PROFD_VM_COMPILE_UNOPTIMIZED = 7,
  PROFD_VM_GC_NEW_SPACE = 8,
  PROFD_VM_GC_OLD_SPACE = 9,
  PROFD_VM_IDLE = 10,
  PROFD_VM_EMBEDDER = 11
};

typedef enum {
  PROFD_TASK_NONE = 0,
  PROFD_TASK_MUTATOR = 1,
  PROFD_TASK_COMPILER = 2,
  PROFD_TASK_MARKER = 3,
  PROFD_TASK_SWEEPER = 4,
  PROFD_TASK_SCAVENGER = 5,
  PROFD_TASK_OTHER = 6
} profd_task;

// The flags of a piece of code: one tier, and optionally PROFD_CODE_INVISIBLE.
enum {
  PROFD_CODE_UNOPTIMIZED = 1,
  PROFD_CODE_OPTIMIZED = 2,
  PROFD_CODE_STUB = 3,
  // For trampolines. The frame is shown only with --show-invisible.
  PROFD_CODE_INVISIBLE = 0x100
};

// Published code. 0 stands for code that could not be published, and may be moved and retired.
typedef uint64_t profd_code;

// A class of objects. 0 is shown as [Unknown Class].
typedef uint32_t profd_class;

// ---- Shared memory ------------------------------------------------------------------------------
//
// A process that uses the SDK holds one memfd of this name, sealed against resizing. It starts
// with a profd_header. Times are CLOCK_MONOTONIC nanoseconds. Within a version, reserved bytes are
// zero until they are given a meaning, and a reader that ignores them stays correct.

#define PROFD_MEMFD_NAME "profd-sdk"
#define PROFD_MAGIC UINT64_C(0x4b445364666f7270)  // "profdSDK"

enum {
  PROFD_LAYOUT_VERSION = 1,
  PROFD_SLOTS_PER_GROUP = 64,
  PROFD_SWITCHES_PER_LOG = 256,
  PROFD_ALLOCATION_LOG_BYTES = 65536,
  // Estimated numbers of objects are counted in these parts of one.
  PROFD_PARTS_PER_OBJECT = 65536,
  // A name's id is its offset among the names, in these units. Lower ids are constants.
  PROFD_NAME_UNIT = 8,
  PROFD_FIRST_NAME = 64,
  PROFD_MAX_NAME_BYTES = 4000,
  // A thread's tags are one word: the VM tag, the user tag and the task, from the lowest bit up.
  PROFD_TAG_BITS = 28,
  PROFD_USER_SHIFT = 28,
  PROFD_TASK_SHIFT = 56
};

enum { PROFD_NAME_PLAIN, PROFD_NAME_NATIVE_ENTRY, PROFD_NAME_RUNTIME_ENTRY, PROFD_NAME_CLASS };

// The text follows, with no terminator. A name never changes.
struct profd_name {
  uint32_t next;  // These two are for the writer's own use.
  uint32_t value;
  uint32_t hash;  // profd_hash_name of the kind and the text.
  uint16_t kind;
  uint16_t length;
};

// What every slot starts with. A slot is written once, ended once, and used again after it has
// been left for readers for a few seconds, or sooner if its table is full.
struct profd_life {
  uint32_t version;  // 0 if never used. Odd while it is written; grows by 2 with each use.
  uint32_t reserved;
  uint64_t from;
  uint64_t until;  // 0 until it ends.
};

// One stretch of one thread's life, with its switches or its allocations. The tags at a time are
// the `before` of the first switch after that time, or else `tags`, provided that the lease has not
// lapsed since.
struct profd_log {
  struct profd_life life;
  uint64_t tags;
  int32_t tid;
  uint32_t length;  // In switches, or in bytes of allocations.
  uint64_t reserved[3];
};

struct profd_switch {
  uint64_t time;
  uint64_t before;
};

// One piece of code at one address. A move ends one slot and starts another. A size of 0 is no
// code.
struct profd_code_slot {
  struct profd_life life;
  uint64_t start;
  uint64_t size;
  uint32_t name;
  uint32_t file;
  uint32_t line;
  uint32_t flags;
  uint64_t reserved;
};

// What samples stand for.
struct profd_weight {
  uint64_t bytes;
  uint64_t object_parts;
};

// A sampled allocation. `stack_bytes` bytes from the stack pointer up follow, a multiple of 8.
struct profd_allocation {
  uint64_t time;
  uint64_t tags;
  uint64_t size;
  struct profd_weight weight;
  uint64_t return_address, stack_pointer, frame_pointer;
  uint32_t class_index;
  uint16_t stack_bytes;
  uint16_t stack_is_whole;
  uint64_t reserved[3];
};

// Every sample is added here after it was logged or dropped, so a reader can tell what it missed.
struct profd_class_totals {
  uint32_t name;
  uint32_t reserved;
  uint64_t samples;
  struct profd_weight weight;
};

// Offsets count from the start of the memfd.
struct profd_table {
  uint64_t slots;
  // One uint32_t for each group of slots, which grows after one of them starts or ends.
  uint64_t changes;
  uint64_t capacity;
};

struct profd_header {
  uint64_t magic;  // Written last.
  uint32_t version;
  int32_t pid;
  // Switches are logged while this is not 0. A reader raises it to a time a few seconds ahead, and
  // the first writer to find that time passed counts a lapse and then clears it.
  uint64_t lease;
  uint64_t lapses;
  // A lease of the same kind on allocations, and the mean number of bytes between their samples.
  uint64_t allocation_lease;
  uint64_t allocation_interval;
  uint64_t reserved_for_readers[2];

  struct profd_table logs;
  struct profd_table code;
  uint64_t switches;  // The offset of PROFD_SWITCHES_PER_LOG switches for each log.
  uint64_t names;
  uint64_t name_bytes;
  struct profd_table allocation_logs;
  uint64_t allocations;  // The offset of PROFD_ALLOCATION_LOG_BYTES for each of those logs.
  uint64_t classes;
  uint64_t class_capacity;
  uint64_t reserved_for_tables[9];

  // A thread that has no log for some time had no tags then, unless that time is no later than
  // `logs_lost_until` or some threads are without a log.
  uint64_t logs_lost_until;
  uint64_t threads_without_log;
  uint64_t names_dropped;
  uint64_t code_dropped;
  uint64_t class_count;
  uint64_t reserved[475];
};

// FNV-1a.
static inline uint32_t profd_hash_name(uint32_t kind, const char* text, size_t length) {
  uint32_t hash = 2166136261U ^ kind;
  for (size_t i = 0; i < length; ++i) hash = (hash ^ (uint8_t)text[i]) * 16777619U;
  return hash;
}

// NOLINTEND

#endif  // PROFD_H_

// Readers of the shared memory define PROFD_LAYOUT_ONLY.
#if !defined(PROFD_LAYOUT_ONLY) && !defined(PROFD_FUNCTIONS_H_)
#define PROFD_FUNCTIONS_H_

// NOLINTBEGIN: this is C, and can use no library but libc.

#ifdef __cplusplus
extern "C" {
#endif

// ---- Functions ----------------------------------------------------------------------------------

// These register a name, or find it again. They hash and copy the text, so keep the result.
// A user tag, or a VM tag of the runtime's own.
static inline profd_tag profd_make_tag(const char* name);
// VM tags that show as Native or Runtime with the entry's name below.
static inline profd_tag profd_make_native_entry(const char* name);
static inline profd_tag profd_make_runtime_entry(const char* name);

// These apply to the calling thread, and return what it had before.
static inline profd_tag profd_set_vm_tag(profd_tag tag);
static inline profd_tag profd_set_user_tag(profd_tag tag);
static inline profd_task profd_set_task(profd_task task);

// Call this before the code first runs. `file` may be null and `line` 0.
static inline profd_code profd_publish_code(const void* start, size_t size, const char* name,
                                            uint32_t flags, const char* file, uint32_t line);
// Call this between the last run at the old address and the first at the new. It updates `*code`.
static inline void profd_move_code(profd_code* code, const void* new_start);
// Call this before the memory is used for anything else.
static inline void profd_retire_code(profd_code code);

// Registers a class, or finds it again.
static inline profd_class profd_make_class(const char* name);
// Reports one object. It is a macro so that the caller is the leaf of the sample's stack.
#define profd_record_allocation(object_class, bytes)        \
  do {                                                      \
    const size_t profd_bytes_ = (bytes);                    \
    const profd_class profd_class_ = (object_class);        \
    if (profd_allocation_is_due_(profd_bytes_)) {           \
      PROFD_SAMPLE_ALLOCATION_(profd_class_, profd_bytes_); \
    }                                                       \
  } while (0)

// ---- Implementation -----------------------------------------------------------------------------

#if defined(__linux__) && defined(__x86_64__) && defined(__LP64__) && !defined(PROFD_DISABLE)

#include <elf.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// The sizes of the tables. They cost address space, and memory only as far as they are used.
#ifndef PROFD_MAX_LOGS
#define PROFD_MAX_LOGS 16384  // A multiple of 64. Each thread holds one; the rest are history.
#endif
#ifndef PROFD_MAX_CODE
#define PROFD_MAX_CODE 524288  // A multiple of 64.
#endif
#ifndef PROFD_MAX_ALLOCATION_LOGS
#define PROFD_MAX_ALLOCATION_LOGS 1024  // A multiple of 64.
#endif
#ifndef PROFD_MAX_CLASSES
#define PROFD_MAX_CLASSES 131072
#endif
#ifndef PROFD_NAME_BYTES
#define PROFD_NAME_BYTES (64 << 20)  // A multiple of 64.
#endif

#pragma GCC diagnostic push
#ifdef __cplusplus
#pragma GCC diagnostic ignored "-Wold-style-cast"
#pragma GCC diagnostic ignored "-Wzero-as-null-pointer-constant"
#endif

#define PROFD_LOAD_(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define PROFD_STORE_(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define PROFD_ADD_(place, value) __atomic_fetch_add(&(place), value, __ATOMIC_SEQ_CST)
#define PROFD_SWAP_(place, expected, value) \
  __atomic_compare_exchange_n(&(place), &(expected), value, 0, __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE)
#define PROFD_LIKELY_(condition) __builtin_expect(!!(condition), 1)
// One for each executable or shared library, however many of its source files define it.
#define PROFD_PER_MODULE_ __attribute__((weak, used, visibility("hidden")))

// How long history is kept for readers, and how long a new process logs in case one is coming.
#define PROFD_HISTORY_NS_ UINT64_C(3000000000)
#define PROFD_NO_SLOT_ UINT32_MAX

// Strict C hides these functions and constants, and a header cannot ask for them.
struct profd_timespec_ {
  uint64_t seconds, nanos;
};
struct profd_loaded_module_ {
  uintptr_t bias;
  const char* path;
  const Elf64_Phdr* segments;
  uint16_t segment_count;
};
extern long profd_syscall_(long number, ...) __asm__("syscall");
extern int profd_clock_gettime_(int clock, struct profd_timespec_* out) __asm__("clock_gettime");
extern int profd_each_module_(int (*visit)(struct profd_loaded_module_*, size_t, void*),
                              void* data) __asm__("dl_iterate_phdr");
extern void* profd_dlsym_(void* handle, const char* name) __asm__("dlsym") __attribute__((weak));
enum {
  PROFD_CLOCK_MONOTONIC_ = 1,
  PROFD_MFD_CLOEXEC_SEALABLE_ = 1 | 2,
  PROFD_F_DUPFD_CLOEXEC_ = 1030,
  PROFD_F_ADD_SEALS_ = 1033,
  PROFD_SEAL_SEALS_AND_SIZE_ = 1 | 2 | 4,
  PROFD_MAP_ANONYMOUS_NORESERVE_ = 0x20 | 0x4000,
  PROFD_MADV_DONTDUMP_ = 16,
  PROFD_MADV_WIPEONFORK_ = 18,
  PROFD_RTLD_LAZY_NOLOAD_NODELETE_ = 1 | 4 | 0x1000
};

struct profd_shared_ {
  struct profd_header header;
  struct profd_log logs[PROFD_MAX_LOGS];
  struct profd_code_slot code[PROFD_MAX_CODE];
  struct profd_switch switches[PROFD_MAX_LOGS][PROFD_SWITCHES_PER_LOG];
  char names[PROFD_NAME_BYTES];
  struct profd_log allocation_logs[PROFD_MAX_ALLOCATION_LOGS];
  char allocations[PROFD_MAX_ALLOCATION_LOGS][PROFD_ALLOCATION_LOG_BYTES];
  struct profd_class_totals classes[PROFD_MAX_CLASSES];
  uint32_t allocation_log_changes[PROFD_MAX_ALLOCATION_LOGS / PROFD_SLOTS_PER_GROUP];
  uint32_t log_changes[PROFD_MAX_LOGS / PROFD_SLOTS_PER_GROUP];
  uint32_t code_changes[PROFD_MAX_CODE / PROFD_SLOTS_PER_GROUP];
};

// Hands out a table's slots. Ended ones wait in a queue, oldest first.
struct profd_pool_ {
  struct profd_life* first;
  uint32_t* changes;
  uint64_t* queue;  // Each cell is its position plus one, above a slot's index.
  uint64_t head, tail;
  uint32_t used, capacity;
};

// Private memory. A fork's child gets it as it was at that instant, and builds its own shared
// memory from it.
struct profd_process_ {
  // The kernel clears this page in a child, so one that skips the fork handlers writes nothing.
  uint32_t active;
  uint32_t rest_of_page[1023];
  int fd;
  uint64_t inode;
  struct profd_shared_* shared;
  uint64_t first_lease;
  uint32_t logs_on_first_lease;
  uint32_t name_units, class_count;
  struct profd_pool_ log_pool, allocation_pool, code_pool;
  uint32_t name_buckets[65536];
  uint64_t log_queue[PROFD_MAX_LOGS];
  uint64_t allocation_queue[PROFD_MAX_ALLOCATION_LOGS];
  uint64_t code_queue[PROFD_MAX_CODE];
  struct profd_code_slot code[PROFD_MAX_CODE];
};

// The first module of a process to include this file is the owner: it holds all state, and the
// others call its functions. They may come from other releases of this file, so the next two
// structures only ever grow at the end.
struct profd_thread_ {
  uint64_t tags;
  struct profd_log* log;
  const uint32_t* active;  // These two are not null if there is a log.
  const struct profd_header* header;
  // The bytes until the next sample, and the interval that they were drawn for.
  uint64_t countdown, interval;
  // The rest is used in the owner only.
  struct profd_log* allocation_log;
  uint64_t random;
  uintptr_t stack_low, stack_top;
  int32_t tid;
  uint8_t without_log, exit_rounds;
};

struct profd_module_ {
  size_t size;
  void (*install)(void);
  struct profd_thread_* (*thread)(void);
  void (*switch_tags)(struct profd_thread_* thread, uint64_t before);
  profd_tag (*make_tag)(const char* text, uint32_t kind);
  profd_code (*publish)(const struct profd_code_slot* code, const char* name, const char* file);
  profd_code (*retire)(profd_code code, const void* new_start);
  profd_class (*make_class)(const char* name);
  void (*allocate)(profd_class object_class, size_t size);
};

struct profd_state_ {
  const struct profd_module_* owner;
  // The rest is used in the owner only.
  struct profd_process_* process;
  pthread_key_t exit_key;
  uint32_t install_calls, usable;
};

PROFD_PER_MODULE_ struct profd_state_ profd_state_v1_;
PROFD_PER_MODULE_ __thread struct profd_thread_ profd_owned_thread_v1_;
PROFD_PER_MODULE_ __thread struct profd_thread_* profd_thread_v1_;

static inline uint64_t profd_now_(void) {
  struct profd_timespec_ now = {0, 0};
  const int saved_errno = errno;
  profd_clock_gettime_(PROFD_CLOCK_MONOTONIC_, &now);
  errno = saved_errno;
  return now.seconds * 1000000000U + now.nanos;
}

static inline void profd_raise_(uint64_t* place, uint64_t value) {
  uint64_t seen = PROFD_LOAD_(*place);
  while (seen < value && !PROFD_SWAP_(*place, seen, value)) continue;
}

// ---- Slots

static inline void profd_reset_pool_(struct profd_pool_* pool, struct profd_life* first,
                                     uint32_t* changes, uint64_t* queue, uint32_t capacity) {
  pool->first = first;
  pool->changes = changes;
  pool->queue = queue;
  pool->head = pool->tail;  // Not 0, so that the cells of a parent process stay stale.
  pool->capacity = capacity;
}

static inline void profd_count_change_(struct profd_pool_* pool, uint32_t index) {
  PROFD_ADD_(pool->changes[index / PROFD_SLOTS_PER_GROUP], 1);
}

// Every kind of slot has the same size.
static inline struct profd_life* profd_slot_(const struct profd_pool_* pool, uint32_t index) {
  return (struct profd_life*)(void*)((char*)pool->first + index * sizeof(struct profd_log));
}

// Prefers a slot that readers have had time to see, then a new one, then the oldest.
static inline uint32_t profd_take_slot_(struct profd_pool_* pool, uint64_t now) {
  for (;;) {
    uint64_t head = PROFD_LOAD_(pool->head);
    uint32_t used = PROFD_LOAD_(pool->used);
    const uint64_t cell = PROFD_LOAD_(pool->queue[head % pool->capacity]);
    const int full = used == pool->capacity;
    if (cell >> 32 == (uint32_t)(head + 1) &&
        (full || PROFD_LOAD_(profd_slot_(pool, (uint32_t)cell)->until) + PROFD_HISTORY_NS_ < now)) {
      if (PROFD_SWAP_(pool->head, head, head + 1)) return (uint32_t)cell;
    } else if (!full) {
      if (PROFD_SWAP_(pool->used, used, used + 1)) return used;
    } else if (head == PROFD_LOAD_(pool->head)) {
      return PROFD_NO_SLOT_;
    }
  }
}

static inline void profd_return_slot_(struct profd_pool_* pool, uint32_t index) {
  const uint64_t position = PROFD_ADD_(pool->tail, 1);
  PROFD_STORE_(pool->queue[position % pool->capacity], (position + 1) << 32 | index);
}

// Copies the slot that starts with `source`, under that version.
static inline void profd_write_slot_(struct profd_life* slot, const struct profd_life* source) {
  __atomic_exchange_n(&slot->version, source->version - 1, __ATOMIC_SEQ_CST);
  slot->from = source->from;
  PROFD_STORE_(slot->until, 0);
  memcpy(slot + 1, source + 1, sizeof(struct profd_log) - sizeof *slot);
  PROFD_STORE_(slot->version, source->version);
}

// ---- The process

static inline int profd_create_memfd_(void) {
  // Growing a file past this limit would raise SIGXFSZ.
  struct rlimit limit = {0, 0};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < sizeof(struct profd_shared_)) {
    return -1;
  }
  long fd = profd_syscall_(SYS_memfd_create, PROFD_MEMFD_NAME, (long)PROFD_MFD_CLOEXEC_SEALABLE_);
  if (fd >= 0 && fd <= 2) {  // The program may yet write to a standard stream that it has closed.
    const long low = fd;
    fd = profd_syscall_(SYS_fcntl, low, (long)PROFD_F_DUPFD_CLOEXEC_, 3L);
    close((int)low);
  }
  if (fd < 0) return -1;
  if (profd_syscall_(SYS_ftruncate, fd, sizeof(struct profd_shared_)) == 0 &&
      profd_syscall_(SYS_fcntl, fd, (long)PROFD_F_ADD_SEALS_, (long)PROFD_SEAL_SEALS_AND_SIZE_) ==
          0) {
    return (int)fd;
  }
  close((int)fd);
  return -1;
}

static inline uint64_t profd_inode_(int fd) {
  struct stat status;
  return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

static inline void profd_lay_out_(struct profd_process_* process, struct profd_shared_* shared) {
  struct profd_header* header = &shared->header;
  header->version = PROFD_LAYOUT_VERSION;
  header->pid = getpid();
  header->lease = process->first_lease;
  header->logs.slots = offsetof(struct profd_shared_, logs);
  header->logs.changes = offsetof(struct profd_shared_, log_changes);
  header->logs.capacity = PROFD_MAX_LOGS;
  header->code.slots = offsetof(struct profd_shared_, code);
  header->code.changes = offsetof(struct profd_shared_, code_changes);
  header->code.capacity = PROFD_MAX_CODE;
  header->switches = offsetof(struct profd_shared_, switches);
  header->names = offsetof(struct profd_shared_, names);
  header->name_bytes = PROFD_NAME_BYTES;
  header->allocation_logs.slots = offsetof(struct profd_shared_, allocation_logs);
  header->allocation_logs.changes = offsetof(struct profd_shared_, allocation_log_changes);
  header->allocation_logs.capacity = PROFD_MAX_ALLOCATION_LOGS;
  header->allocations = offsetof(struct profd_shared_, allocations);
  header->classes = offsetof(struct profd_shared_, classes);
  header->class_capacity = PROFD_MAX_CLASSES;
  header->class_count = process->class_count + 1;

  process->log_pool.used = process->allocation_pool.used = 0;
  profd_reset_pool_(&process->log_pool, &shared->logs[0].life, shared->log_changes,
                    process->log_queue, PROFD_MAX_LOGS);
  profd_reset_pool_(&process->allocation_pool, &shared->allocation_logs[0].life,
                    shared->allocation_log_changes, process->allocation_queue,
                    PROFD_MAX_ALLOCATION_LOGS);
  profd_reset_pool_(&process->code_pool, &process->code[0].life, shared->code_changes,
                    process->code_queue, PROFD_MAX_CODE);
}

// Gives the process new shared memory, which readers ignore until it is announced.
static inline int profd_create_shared_(struct profd_process_* process) {
  const int fd = profd_create_memfd_();
  if (fd < 0) return 0;
  void* memory =
      mmap(NULL, sizeof(struct profd_shared_), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (memory == MAP_FAILED) {
    close(fd);
    return 0;
  }
  profd_syscall_(SYS_madvise, memory, sizeof(struct profd_shared_), (long)PROFD_MADV_DONTDUMP_);
  process->fd = fd;
  process->inode = profd_inode_(fd);
  process->shared = (struct profd_shared_*)memory;
  process->first_lease = profd_now_() + PROFD_HISTORY_NS_;
  process->logs_on_first_lease = 0;
  profd_lay_out_(process, process->shared);
  process->active = 1;
  return 1;
}

static inline void profd_announce_(const struct profd_process_* process) {
  PROFD_STORE_(process->shared->header.magic, PROFD_MAGIC);
  // The kernel tells a profiler of executable mappings only. Without this one, profd finds the
  // memory a little later.
  void* marker = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, process->fd, 0);
  if (marker != MAP_FAILED) munmap(marker, 1);
}

// Threads that race here each build a process, and all but one throw theirs away.
static inline void profd_start_(void) {
  void* memory = mmap(NULL, sizeof(struct profd_process_), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | PROFD_MAP_ANONYMOUS_NORESERVE_, -1, 0);
  struct profd_process_* process = (struct profd_process_*)memory;
  struct profd_process_* none = NULL;
  if (memory != MAP_FAILED && profd_create_shared_(process)) {
    profd_syscall_(SYS_madvise, memory, 4096L, (long)PROFD_MADV_WIPEONFORK_);
    process->name_units = PROFD_FIRST_NAME;
    if (PROFD_SWAP_(profd_state_v1_.process, none, process)) {
      profd_announce_(process);
      return;
    }
    munmap(process->shared, sizeof *process->shared);
    close(process->fd);
  }
  if (memory != MAP_FAILED) munmap(memory, sizeof *process);
  PROFD_STORE_(profd_state_v1_.usable, 0);
}

// Null if the SDK does nothing in this process.
static inline struct profd_process_* profd_get_process_(void) {
  struct profd_process_* process = PROFD_LOAD_(profd_state_v1_.process);
  if (!PROFD_LIKELY_(process)) {
    if (PROFD_LOAD_(profd_state_v1_.usable)) {
      const int saved_errno = errno;
      profd_start_();
      errno = saved_errno;
    }
    process = PROFD_LOAD_(profd_state_v1_.process);
  }
  return process && process->active ? process : NULL;
}

// ---- Names

static inline struct profd_name* profd_name_(struct profd_process_* process, uint32_t id) {
  return (struct profd_name*)(void*)(process->shared->names + (size_t)id * PROFD_NAME_UNIT);
}

// `limit` is how full the table may be: code names leave some of it to tags.
static inline uint32_t profd_intern_(struct profd_process_* process, const char* text,
                                     uint32_t kind, size_t limit) {
  size_t length = 0;
  while (length < PROFD_MAX_NAME_BYTES && text[length] != '\0') ++length;
  struct profd_name name = {0, 0, profd_hash_name(kind, text, length), (uint16_t)kind,
                            (uint16_t)length};
  const uint32_t units = (uint32_t)(sizeof name + length + PROFD_NAME_UNIT - 1) / PROFD_NAME_UNIT;
  uint32_t* bucket = &process->name_buckets[(name.hash ^ name.hash >> 16) & 0xffff];
  uint32_t id = 0;
  name.next = PROFD_LOAD_(*bucket);
  do {
    for (uint32_t at = name.next; at != 0; at = profd_name_(process, at)->next) {
      const struct profd_name* other = profd_name_(process, at);
      if (other->hash == name.hash && other->kind == kind && other->length == length &&
          memcmp(other + 1, text, length) == 0) {
        return at;
      }
    }
    while (id == 0) {
      uint32_t used = PROFD_LOAD_(process->name_units);
      if (used + units > limit / PROFD_NAME_UNIT) {
        PROFD_ADD_(process->shared->header.names_dropped, 1);
        return PROFD_TAG_UNKNOWN;
      }
      if (PROFD_SWAP_(process->name_units, used, used + units)) id = used;
    }
    *profd_name_(process, id) = name;
    memcpy(profd_name_(process, id) + 1, text, length);
  } while (!PROFD_SWAP_(*bucket, name.next, id));
  return id;
}

static inline profd_tag profd_make_tag_(const char* text, uint32_t kind) {
  struct profd_process_* process = profd_get_process_();
  if (!process || !text || !*text) return PROFD_TAG_UNKNOWN;
  return profd_intern_(process, text, kind, PROFD_NAME_BYTES);
}

// ---- Tags

static inline struct profd_thread_* profd_owned_thread_(void) { return &profd_owned_thread_v1_; }

// Makes the system calls that a thread needs, once.
static inline void profd_enroll_(struct profd_process_* process, struct profd_thread_* thread) {
  if (thread->tid != 0) return;
  const int saved_errno = errno;
  pthread_setspecific(profd_state_v1_.exit_key, thread);
  thread->tid = (int32_t)profd_syscall_(SYS_gettid);
  thread->active = &process->active;
  thread->header = &process->shared->header;
  thread->random = profd_now_() ^ (uint64_t)thread->tid << 40;
  errno = saved_errno;
}

static inline struct profd_log* profd_open_log_(struct profd_pool_* pool, uint32_t index,
                                                const struct profd_thread_* thread, uint64_t now) {
  struct profd_life* life = profd_slot_(pool, index);
  const struct profd_log log = {{life->version + 2, 0, now, 0}, thread->tags, thread->tid, 0, {0}};
  profd_write_slot_(life, &log.life);
  profd_count_change_(pool, index);
  return (struct profd_log*)life;
}

static inline void profd_close_log_(struct profd_pool_* pool, struct profd_log** log,
                                    uint64_t now) {
  if (!*log) return;
  const uint32_t index = (uint32_t)(*log - (struct profd_log*)pool->first);
  PROFD_STORE_((*log)->life.until, now);
  profd_count_change_(pool, index);
  profd_return_slot_(pool, index);
  *log = NULL;
}

static inline void profd_end_log_(struct profd_process_* process, struct profd_thread_* thread,
                                  uint64_t now) {
  profd_close_log_(&process->log_pool, &thread->log, now);
  if (!thread->without_log) return;
  profd_raise_(&process->shared->header.logs_lost_until, now);
  PROFD_ADD_(process->shared->header.threads_without_log, UINT64_MAX);
  thread->without_log = 0;
}

// The new log starts before the old one ends, so that a reader never finds a gap.
static inline void profd_start_log_(struct profd_process_* process, struct profd_thread_* thread,
                                    uint64_t now) {
  struct profd_shared_* shared = process->shared;
  profd_enroll_(process, thread);
  const uint32_t index = profd_take_slot_(&process->log_pool, now);
  struct profd_log* log = NULL;
  if (index == PROFD_NO_SLOT_) {
    PROFD_ADD_(shared->header.threads_without_log, 1);
  } else {
    profd_raise_(&shared->header.logs_lost_until, shared->logs[index].life.until);
    log = profd_open_log_(&process->log_pool, index, thread, now);
  }
  profd_end_log_(process, thread, now);
  thread->log = log;
  thread->without_log = !log;
}

static inline void profd_switch_tags_(struct profd_thread_* thread, uint64_t before) {
  struct profd_process_* process = profd_get_process_();
  if (!process || thread->exit_rounds > 1) return;
  struct profd_shared_* shared = process->shared;
  struct profd_log* log = thread->log;
  uint64_t lease = PROFD_LOAD_(shared->header.lease);
  const uint64_t now = profd_now_();
  int lapsed = lease != 0 && lease < now;
  const uint32_t count = log ? log->length : UINT32_MAX;
  if (PROFD_LIKELY_(count < PROFD_SWITCHES_PER_LOG)) {
    struct profd_switch* entry = &shared->switches[log - shared->logs][count];
    entry->time = now;
    entry->before = before;
    PROFD_STORE_(log->length, count + 1);
    PROFD_STORE_(log->tags, thread->tags);
  } else {
    // Logging for a reader that may never come is limited to a few milliseconds of work.
    if (log && lease == process->first_lease) {
      lapsed |= PROFD_ADD_(process->logs_on_first_lease, 1) >= 256;
    }
    profd_start_log_(process, thread, now);
  }
  if (lapsed) {
    PROFD_ADD_(shared->header.lapses, 1);
    PROFD_SWAP_(shared->header.lease, lease, 0);
  }
}

// Waits one round, so that the tags still hold in the thread's other destructors.
static inline void profd_on_thread_exit_(void* data) {
  struct profd_thread_* thread = (struct profd_thread_*)data;
  struct profd_process_* process = profd_get_process_();
  if (thread->exit_rounds++ == 0) {
    pthread_setspecific(profd_state_v1_.exit_key, thread);
  } else if (process) {
    profd_end_log_(process, thread, profd_now_());
    profd_close_log_(&process->allocation_pool, &thread->allocation_log, profd_now_());
  }
}

// ---- Code

static inline void profd_share_code_(struct profd_process_* process, uint32_t index) {
  profd_write_slot_(&process->shared->code[index].life, &process->code[index].life);
  profd_count_change_(&process->code_pool, index);
}

static inline profd_code profd_add_code_(struct profd_process_* process,
                                         struct profd_code_slot* code, uint64_t now) {
  const uint32_t index =
      code->name == PROFD_TAG_UNKNOWN ? PROFD_NO_SLOT_ : profd_take_slot_(&process->code_pool, now);
  if (index == PROFD_NO_SLOT_) {
    PROFD_ADD_(process->shared->header.code_dropped, 1);
    return 0;
  }
  code->life.version = process->code[index].life.version + 2;
  code->life.from = now;
  profd_write_slot_(&process->code[index].life, &code->life);
  profd_share_code_(process, index);
  return (uint64_t)code->life.version << 32 | index;
}

static inline profd_code profd_publish_(const struct profd_code_slot* code, const char* name,
                                        const char* file) {
  struct profd_process_* process = profd_get_process_();
  if (!process || code->size == 0) return 0;
  const size_t limit = (size_t)PROFD_NAME_BYTES / 8 * 7;
  struct profd_code_slot named = *code;
  named.name = name && *name ? profd_intern_(process, name, PROFD_NAME_PLAIN, limit) : 1U;
  named.file = file && *file ? profd_intern_(process, file, PROFD_NAME_PLAIN, limit) : 0U;
  return profd_add_code_(process, &named, profd_now_());
}

// Publishes the code again at `new_start`, if that is not null.
static inline profd_code profd_retire_(profd_code code, const void* new_start) {
  struct profd_process_* process = profd_get_process_();
  const uint32_t index = (uint32_t)code;
  if (!process || code >> 32 == 0 || index >= PROFD_MAX_CODE) return 0;
  struct profd_life* life = &process->code[index].life;
  const uint64_t now = profd_now_();
  uint64_t live = 0;
  if (PROFD_LOAD_(life->version) != code >> 32 || !PROFD_SWAP_(life->until, live, now)) return 0;
  struct profd_code_slot moved = process->code[index];
  moved.start = (uintptr_t)new_start;
  PROFD_STORE_(process->shared->code[index].life.until, now);
  profd_count_change_(&process->code_pool, index);
  profd_return_slot_(&process->code_pool, index);
  return new_start ? profd_add_code_(process, &moved, now) : 0;
}

// ---- Allocations

static inline profd_class profd_make_class_(const char* text) {
  const uint32_t id = profd_make_tag_(text, PROFD_NAME_CLASS);
  struct profd_process_* process = profd_get_process_();
  if (!process || id == PROFD_TAG_UNKNOWN) return 0;
  struct profd_name* name = profd_name_(process, id);
  uint32_t index = PROFD_LOAD_(name->value);
  // A child may have copied a value that its parent set after the fork.
  if (index != 0 && PROFD_LOAD_(process->shared->classes[index].name) == id) return index;
  uint32_t count = PROFD_LOAD_(process->class_count);
  do {
    if (count + 1 >= PROFD_MAX_CLASSES) return 0;
  } while (!PROFD_SWAP_(process->class_count, count, count + 1));
  PROFD_STORE_(process->shared->classes[count + 1].name, id);
  profd_raise_(&process->shared->header.class_count, count + 2);
  return PROFD_SWAP_(name->value, index, count + 1) ? count + 1 : index;
}

// Samples are points of a Poisson process along the allocated bytes, so the distance to the next is
// -interval * ln(u) for a uniform u. With u = m / 2^k and z = (m - 1) / (m + 1), ln(u) is
// 2 * (z + z^3 / 3 + ...) - k * ln(2).
static inline uint64_t profd_draw_countdown_(struct profd_thread_* thread) {
  if (thread->interval <= 1) return 0;
  uint64_t bits = thread->random += UINT64_C(0x9e3779b97f4a7c15);  // SplitMix64.
  bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
  bits = (bits ^ bits >> 31) | 1;
  const int k = __builtin_clzll(bits);
  const double m = (double)(bits << k) / 18446744073709551616.0;
  const double z = (m - 1) / (m + 1);
  double series = 0;
  for (int n = 15; n > 0; n -= 2) series = series * z * z + 1.0 / n;
  return (uint64_t)((k * 0.6931471805599453 - 2 * z * series) * (double)thread->interval);
}

// False if the object reaches the next sample. An empty one counts as a byte.
static inline int profd_count_down_(struct profd_thread_* thread, size_t size) {
  if (size + !size > thread->countdown) return 0;
  thread->countdown -= size + !size;
  return 1;
}

// An object holds a point with probability p(x) = 1 - exp(-x), where x = size / interval, so its
// sample stands for 1 / p objects. p is built up from a tiny x by p(2x) = p(x) * (2 - p(x)).
static inline struct profd_weight profd_weigh_(uint64_t size, uint64_t interval) {
  struct profd_weight weight = {size, PROFD_PARTS_PER_OBJECT};
  if (interval <= 1 || size / 32 > interval) return weight;
  const double tiny = (double)(size + !size) / (double)interval / 65536;
  double p = tiny - tiny * tiny / 2;
  for (int i = 0; i < 16; ++i) p *= 2 - p;
  weight.bytes = (uint64_t)((double)size / p + 0.5);
  weight.object_parts = (uint64_t)((double)PROFD_PARTS_PER_OBJECT / p + 0.5);
  return weight;
}

// Whether two words are the base and the size of a stack that ends just above `control_block`.
static inline int profd_is_stack_(uintptr_t base, uintptr_t size, uintptr_t control_block) {
  return base % 4096 == 0 && size >= 16384 && size < base && base + size - control_block <= 16384;
}

// Finds the stack that holds `sp` with no system call, since a seccomp filter could punish one.
// The kernel keeps 128 MiB free for the first thread's. Any other ends in the thread's control
// block, where libc records its base and size. A coroutine's is not found.
static inline int profd_find_stack_(struct profd_thread_* thread, uintptr_t sp) {
  if (thread->stack_low <= sp && sp < thread->stack_top) return 1;
  uintptr_t top = getauxval(AT_RANDOM), low = top - (64 << 20);
  if (sp < low || sp >= top) {
    top = (uintptr_t)pthread_self();
    const uintptr_t* word = (const uintptr_t*)top;
    while (!profd_is_stack_(word[0], word[1], top)) {
      if ((uintptr_t)(++word + 1) % 4096 == 0) return 0;
    }
    low = word[0];
  }
  thread->stack_low = low;
  thread->stack_top = top;
  return low <= sp && sp < top;
}

static inline void profd_log_allocation_(struct profd_process_* process,
                                         struct profd_thread_* thread,
                                         struct profd_allocation* sample) {
  const uintptr_t most = PROFD_ALLOCATION_LOG_BYTES / 2 - sizeof *sample;
  uintptr_t from = sample->stack_pointer;
  const int found = profd_find_stack_(thread, from);
  uintptr_t bytes = (found ? thread->stack_top : (from + 4095) / 4096 * 4096) - from;
  sample->stack_is_whole = found && bytes <= most;
  bytes = (bytes < most ? bytes : most) / 8 * 8;
  sample->stack_bytes = (uint16_t)bytes;

  struct profd_pool_* pool = &process->allocation_pool;
  const uint32_t size = (uint32_t)(sizeof *sample + bytes);
  if (!thread->allocation_log ||
      thread->allocation_log->length + size > PROFD_ALLOCATION_LOG_BYTES) {
    profd_close_log_(pool, &thread->allocation_log, sample->time);
    const uint32_t index = profd_take_slot_(pool, sample->time);
    if (index == PROFD_NO_SLOT_) return;
    thread->allocation_log = profd_open_log_(pool, index, thread, sample->time);
  }
  struct profd_log* log = thread->allocation_log;
  char* to = process->shared->allocations[log - process->shared->allocation_logs] + log->length;
  memcpy(to, sample, sizeof *sample);
  to += sizeof *sample;
  // A sanitizer would object to memcpy reading other functions' frames.
  __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
  PROFD_STORE_(log->length, log->length + size);
}

__attribute__((noinline)) static void profd_allocate_(profd_class object_class, size_t size) {
  struct profd_process_* process = profd_get_process_();
  struct profd_thread_* thread = &profd_owned_thread_v1_;
  if (!process || thread->exit_rounds > 1) return;
  profd_enroll_(process, thread);
  struct profd_header* header = &process->shared->header;
  uint64_t lease = PROFD_LOAD_(header->allocation_lease);
  const uint64_t now = profd_now_();
  if (lease < now) {
    PROFD_SWAP_(header->allocation_lease, lease, 0);
    return;
  }
  const uint64_t interval = PROFD_LOAD_(header->allocation_interval);
  if (thread->interval != interval) {
    thread->interval = interval;
    thread->countdown = profd_draw_countdown_(thread);
    if (profd_count_down_(thread, size)) return;
  }
  thread->countdown = profd_draw_countdown_(thread);

  const uintptr_t* frame = (const uintptr_t*)__builtin_frame_address(0);
  struct profd_allocation sample;
  memset(&sample, 0, sizeof sample);
  sample.time = now;
  sample.tags = thread->tags;
  sample.size = size;
  sample.weight = profd_weigh_(size, interval);
  sample.frame_pointer = frame[0];
  sample.return_address = frame[1];
  sample.stack_pointer = (uintptr_t)(frame + 2);
  sample.class_index = object_class <= PROFD_LOAD_(process->class_count) ? object_class : 0;
  profd_log_allocation_(process, thread, &sample);

  struct profd_class_totals* totals = &process->shared->classes[sample.class_index];
  PROFD_ADD_(totals->weight.bytes, sample.weight.bytes);
  PROFD_ADD_(totals->weight.object_parts, sample.weight.object_parts);
  PROFD_ADD_(totals->samples, 1);
}

// ---- Fork

static inline void profd_before_fork_(void) {
  struct profd_process_* process = PROFD_LOAD_(profd_state_v1_.process);
  // A process that was not kept up to date has nothing to hand on.
  if (process && !process->active) process->shared = NULL;
}

static inline void profd_inherit_(struct profd_process_* process,
                                  const struct profd_shared_* parent) {
  memcpy(process->shared->names, parent->names, (size_t)process->name_units * PROFD_NAME_UNIT);
  for (uint32_t index = 1; index <= process->class_count; ++index) {
    process->shared->classes[index].name = parent->classes[index].name;
  }
  for (uint32_t index = 0; index < process->code_pool.used; ++index) {
    struct profd_life* life = &process->code[index].life;
    if (life->version != 0 && life->version % 2 == 0 && life->until == 0) {
      profd_share_code_(process, index);
    } else {
      if (life->version % 2 != 0) ++life->version;  // Another thread was writing it.
      process->shared->code[index].life.version = life->version;
      profd_count_change_(&process->code_pool, index);
      profd_return_slot_(&process->code_pool, index);
    }
  }
  // The tags have held since before this thread existed.
  if (profd_owned_thread_v1_.tags != 0) profd_start_log_(process, &profd_owned_thread_v1_, 0);
}

static inline void profd_after_fork_in_child_(void) {
  struct profd_process_* process = profd_state_v1_.process;
  if (!process || !process->shared) return;
  const int saved_errno = errno;
  struct profd_shared_* parent = process->shared;
  const uint64_t tags = profd_owned_thread_v1_.tags;
  memset(&profd_owned_thread_v1_, 0, sizeof profd_owned_thread_v1_);
  profd_owned_thread_v1_.tags = tags;
  process->active = 0;
  // The program may have closed the descriptor, and used its number for something else.
  if (profd_inode_(process->fd) == process->inode) close(process->fd);
  if (profd_create_shared_(process)) {
    profd_inherit_(process, parent);
    profd_announce_(process);
  }
  munmap(parent, sizeof *parent);
  errno = saved_errno;
}

// ---- Modules

static inline void profd_install_(void) {
  if (PROFD_ADD_(profd_state_v1_.install_calls, 1) == 0 &&
      pthread_key_create(&profd_state_v1_.exit_key, profd_on_thread_exit_) == 0 &&
      pthread_atfork(profd_before_fork_, NULL, profd_after_fork_in_child_) == 0) {
    PROFD_STORE_(profd_state_v1_.usable, 1);
  }
}

PROFD_PER_MODULE_ struct profd_module_ profd_module_v1_ = {sizeof(struct profd_module_),
                                                           profd_install_,
                                                           profd_owned_thread_,
                                                           profd_switch_tags_,
                                                           profd_make_tag_,
                                                           profd_publish_,
                                                           profd_retire_,
                                                           profd_make_class_,
                                                           profd_allocate_};

// Modules find one another by an ELF note. A symbol would not do: executables and libraries
// opened with RTLD_LOCAL do not share theirs.
__asm__(
    ".pushsection .note.profd, \"a\", @note\n"
    ".balign 4\n"
    ".long 6, 4, 1\n"
    ".asciz \"profd\"\n"
    ".balign 4\n"
    ".long profd_module_v1_ - .\n"
    ".popsection");

// Searches rather than parses, because some linkers mix notes of two alignments in one segment.
static inline const struct profd_module_* profd_find_note_(uintptr_t at, uintptr_t end) {
  static const char start[] = "\6\0\0\0\4\0\0\0\1\0\0\0profd\0\0";
  for (uintptr_t body = at + sizeof start; body + 4 <= end; body += 4) {
    if (memcmp((const void*)(body - sizeof start), start, sizeof start) == 0) {
      return (const struct profd_module_*)(body + (uintptr_t)(intptr_t)*(const int32_t*)body);
    }
  }
  return NULL;
}

struct profd_search_ {
  const struct profd_module_* owner;
  const char* path;
};

static inline int profd_search_module_(struct profd_loaded_module_* loaded, size_t size,
                                       void* data) {
  struct profd_search_* search = (struct profd_search_*)data;
  (void)size;
  for (uint16_t i = 0; i < loaded->segment_count && !search->owner; ++i) {
    const Elf64_Phdr* segment = &loaded->segments[i];
    if (segment->p_type != PT_NOTE) continue;
    const uintptr_t start = loaded->bias + segment->p_vaddr;
    search->owner = profd_find_note_(start, start + segment->p_memsz);
    if (search->owner) search->path = loaded->path;
  }
  return search->owner != NULL;
}

// Runs as the module is loaded, so that no later call needs the loader's lock.
__attribute__((constructor(101))) static void profd_join_(void) {
  if (PROFD_LOAD_(profd_state_v1_.owner)) return;
  const int saved_errno = errno;
  struct profd_search_ search = {NULL, NULL};
  profd_each_module_(profd_search_module_, &search);
  if (!search.owner) search.owner = &profd_module_v1_;
  if (search.owner == &profd_module_v1_ && search.path && *search.path && profd_dlsym_) {
    // An owner must stay loaded. Naming dlopen itself would make static links warn.
    void* (*open_library)(const char*, int) = NULL;
    void* symbol = profd_dlsym_(NULL, "dlopen");
    memcpy((void*)&open_library, (void*)&symbol, sizeof symbol);
    if (open_library) open_library(search.path, PROFD_RTLD_LAZY_NOLOAD_NODELETE_);
  }
  search.owner->install();
  PROFD_STORE_(profd_state_v1_.owner, search.owner);
  errno = saved_errno;
}

static inline const struct profd_module_* profd_owner_(void) {
  if (!PROFD_LIKELY_(PROFD_LOAD_(profd_state_v1_.owner))) profd_join_();
  return profd_state_v1_.owner;
}

static inline struct profd_thread_* profd_get_thread_(void) {
  if (!PROFD_LIKELY_(profd_thread_v1_)) profd_thread_v1_ = profd_owner_()->thread();
  return profd_thread_v1_;
}

// ---- The functions of the interface

static inline uint32_t profd_set_field_(int shift, int bits, uint32_t value) {
  struct profd_thread_* thread = profd_get_thread_();
  const uint64_t mask = (UINT64_C(1) << bits) - 1;
  const uint64_t before = thread->tags;
  const uint64_t field = value <= mask ? value : (uint32_t)PROFD_TAG_UNKNOWN;
  const uint64_t after = (before & ~(mask << shift)) | field << shift;
  struct profd_log* log = thread->log;
  thread->tags = after;
  if (PROFD_LIKELY_(log && *thread->active && PROFD_LOAD_(thread->header->lease) == 0)) {
    PROFD_STORE_(log->tags, after);
  } else if (after != before) {
    profd_state_v1_.owner->switch_tags(thread, before);
  }
  return (uint32_t)(before >> shift & mask);
}

static inline profd_tag profd_make_name_(const char* name, uint32_t kind) {
  return profd_owner_()->make_tag(name, kind);
}

static inline profd_code profd_publish_code(const void* start, size_t size, const char* name,
                                            uint32_t flags, const char* file, uint32_t line) {
  const struct profd_code_slot code = {{0, 0, 0, 0}, (uintptr_t)start, size, 0, 0, line, flags, 0};
  return profd_owner_()->publish(&code, name, file);
}

static inline void profd_move_code(profd_code* code, const void* new_start) {
  *code = profd_owner_()->retire(*code, new_start);
}

static inline profd_class profd_make_class(const char* name) {
  return profd_owner_()->make_class(name);
}

static inline int profd_allocation_is_due_(size_t size) {
  struct profd_thread_* thread = profd_get_thread_();
  const struct profd_header* header = thread->header;
  if (!PROFD_LIKELY_(header)) return 1;
  if (PROFD_LIKELY_(PROFD_LOAD_(header->allocation_lease) == 0)) return 0;
  return thread->interval != PROFD_LOAD_(header->allocation_interval) ||
         !profd_count_down_(thread, size);
}

// The empty statement prevents a tail call, which would take the caller off the stack.
#define PROFD_SAMPLE_ALLOCATION_(object_class, bytes)   \
  profd_state_v1_.owner->allocate(object_class, bytes); \
  __asm__ volatile("")

#pragma GCC diagnostic pop

#else  // The SDK is disabled.

static inline uint32_t profd_set_field_(int shift, int bits, uint32_t value) {
  return (void)shift, (void)bits, (void)value, 0;
}
static inline profd_tag profd_make_name_(const char* name, uint32_t kind) {
  return (void)name, (void)kind, PROFD_TAG_UNKNOWN;
}
static inline profd_code profd_publish_code(const void* start, size_t size, const char* name,
                                            uint32_t flags, const char* file, uint32_t line) {
  return (void)start, (void)size, (void)name, (void)flags, (void)file, (void)line, 0;
}
static inline void profd_move_code(profd_code* code, const void* new_start) {
  (void)code, (void)new_start;
}
static inline profd_class profd_make_class(const char* name) { return (void)name, 0; }
static inline int profd_allocation_is_due_(size_t size) { return (void)size, 0; }
#define PROFD_SAMPLE_ALLOCATION_(object_class, bytes) (void)(object_class)

#endif

static inline profd_tag profd_make_tag(const char* name) {
  return profd_make_name_(name, PROFD_NAME_PLAIN);
}
static inline profd_tag profd_make_native_entry(const char* name) {
  return profd_make_name_(name, PROFD_NAME_NATIVE_ENTRY);
}
static inline profd_tag profd_make_runtime_entry(const char* name) {
  return profd_make_name_(name, PROFD_NAME_RUNTIME_ENTRY);
}
static inline profd_tag profd_set_vm_tag(profd_tag tag) {
  return profd_set_field_(0, PROFD_TAG_BITS, tag);
}
static inline profd_tag profd_set_user_tag(profd_tag tag) {
  return profd_set_field_(PROFD_USER_SHIFT, PROFD_TAG_BITS, tag);
}
static inline profd_task profd_set_task(profd_task task) {
  return (profd_task)profd_set_field_(PROFD_TASK_SHIFT, 8, task);
}
static inline void profd_retire_code(profd_code code) { profd_move_code(&code, NULL); }

#ifdef __cplusplus
}  // extern "C"

// Each sets a value for the rest of its scope, and then puts back the one before.
#define PROFD_DEFINE_SCOPE_(Scope, Value, set)           \
  class Scope {                                          \
   public:                                               \
    explicit Scope(Value value) : before_(set(value)) {} \
    Scope(const Scope&) = delete;                        \
    Scope& operator=(const Scope&) = delete;             \
    ~Scope() { set(before_); }                           \
                                                         \
   private:                                              \
    Value before_;                                       \
  }

namespace profd {
PROFD_DEFINE_SCOPE_(VmTagScope, profd_tag, profd_set_vm_tag);
PROFD_DEFINE_SCOPE_(UserTagScope, profd_tag, profd_set_user_tag);
PROFD_DEFINE_SCOPE_(TaskScope, profd_task, profd_set_task);
}  // namespace profd

#endif  // __cplusplus

// NOLINTEND

#endif  // PROFD_FUNCTIONS_H_
