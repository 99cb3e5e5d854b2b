// Makes whoever else opens or reads its files or its memory wait for ever.

#define _GNU_SOURCE
#include <errno.h>
#include <linux/fuse.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "tests/hostile/hostile.h"

// Another's open then waits until the lease is given up, which it never is.
static void HoldLeases(void) {
  signal(SIGIO, SIG_IGN);
  char path[32];
  snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
  const int map = open(path, O_RDWR | O_CREAT, 0644);
  fcntl(map, F_SETLEASE, F_WRLCK);
  MapAnonymousCode(kPage);
  const int file = open("leased", O_RDWR | O_CREAT, 0644);
  CopySelfTo(file);
  CHECK(fcntl(file, F_SETLEASE, F_WRLCK) == 0);
  SpinForEver(SpinnerIn(MapCode(file, NULL)));
}

// The page after its generated code is one that it has promised to fill on demand.
static void WithholdMemory(void) {
  char* code = MapAnonymousCode(2L * kPage);
  const Spinner spinner = GenerateSpinner(code);
  const int faults = (int)syscall(SYS_userfaultfd, 0);
  struct uffdio_api api = {.api = UFFD_API};
  struct uffdio_register withheld = {
      {(unsigned long)code + kPage, kPage}, UFFDIO_REGISTER_MODE_MISSING, 0};
  CHECK(ioctl(faults, UFFDIO_API, &api) == 0 && ioctl(faults, UFFDIO_REGISTER, &withheld) == 0);
  SpinForEver(spinner);
}

// A file system with one file, a copy of this program.
static int device;
static int self;
// Whose requests are left unanswered, apart from opening the file if that is allowed.
static pid_t owner;
static int strangers_may_open;

static void Answer(const struct fuse_in_header* request, int error, const void* body, size_t size) {
  struct fuse_out_header header = {sizeof(header) + size, -error, request->unique};
  const struct iovec parts[] = {{&header, sizeof(header)}, {(void*)body, size}};
  (void)!writev(device, parts, 2);
}

static struct fuse_attr AttributesOf(uint64_t node) {
  struct stat info;
  fstat(self, &info);
  return (struct fuse_attr){.ino = node,
                            .size = info.st_size,
                            .mode = (node == FUSE_ROOT_ID ? S_IFDIR : S_IFREG) | 0755,
                            .nlink = 1};
}

static void* ServeFiles(void* unused) {
  static union {
    struct fuse_in_header header;
    char bytes[1 << 17];
  } request;
  static char data[1 << 17];
  while (read(device, &request, sizeof(request)) > 0) {
    const struct fuse_in_header* header = &request.header;
    const int is_stranger = header->pid != 0 && header->pid != (uint32_t)owner;
    if (header->opcode == FUSE_INTERRUPT || header->opcode == FUSE_FORGET) continue;
    if (is_stranger &&
        !(strangers_may_open && header->opcode != FUSE_READ && header->opcode != FUSE_FLUSH))
      continue;
    if (header->opcode == FUSE_INIT) {
      const struct fuse_init_out init = {
          .major = FUSE_KERNEL_VERSION, .minor = 31, .max_write = kPage};
      Answer(header, 0, &init, sizeof(init));
    } else if (header->opcode == FUSE_LOOKUP) {
      const struct fuse_entry_out entry = {.nodeid = 2, .attr = AttributesOf(2)};
      Answer(header, 0, &entry, sizeof(entry));
    } else if (header->opcode == FUSE_GETATTR) {
      const struct fuse_attr_out attributes = {.attr = AttributesOf(header->nodeid)};
      Answer(header, 0, &attributes, sizeof(attributes));
    } else if (header->opcode == FUSE_OPEN) {
      const struct fuse_open_out opened = {.open_flags = FOPEN_KEEP_CACHE |
                                                         (is_stranger ? FOPEN_DIRECT_IO : 0)};
      Answer(header, 0, &opened, sizeof(opened));
    } else if (header->opcode == FUSE_READ) {
      const struct fuse_read_in* wanted = (const void*)(header + 1);
      const ssize_t size = pread(self, data, wanted->size, (off_t)wanted->offset);
      Answer(header, 0, data, size > 0 ? size : 0);
    } else {
      Answer(header, header->opcode == FUSE_FLUSH ? 0 : ENOSYS, NULL, 0);
    }
  }
  return unused;
}

static void RunFromOwnFileSystem(void) {
  owner = getpid();
  self = open("/proc/self/exe", O_RDONLY);
  CHECK(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
  device = open("/dev/fuse", O_RDWR);
  char options[96];
  snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other",
           device);
  CHECK(mkdir("mount", 0755) == 0 && mount("hostile", "mount", "fuse", 0, options) == 0);
  pthread_t server;
  pthread_create(&server, NULL, ServeFiles, NULL);
  const int file = open("mount/code", O_RDONLY);
  char* code = MapCode(file, NULL);
  // At the exit there would be no server left to answer this.
  close(file);
  SpinForEver(SpinnerIn(code));
}

static void AnswerOnlyOpens(void) {
  strangers_may_open = 1;
  RunFromOwnFileSystem();
}

int main(int argc, char** argv) {
  static const struct Trick kTricks[] = {{"lease", HoldLeases},
                                         {"memory", WithholdMemory},
                                         {"fuse_open", RunFromOwnFileSystem},
                                         {"fuse_read", AnswerOnlyOpens},
                                         {NULL, NULL}};
  return Play(kTricks, argv[argc - 1]);
}
