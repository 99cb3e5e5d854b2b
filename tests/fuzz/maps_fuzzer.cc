// Reads the input as a perf map, or as each of a process's text files in /proc.

#include <fcntl.h>
#include <sys/mman.h>

#include <filesystem>

#include "base/io/file.h"
#include "collector/proc/cgroup.h"
#include "collector/proc/owner.h"
#include "collector/threads/thread_files.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/fuzz/parts.h"
#include "tests/support/scratch.h"

namespace profd::testing {
namespace {

constexpr pid_t kThread = 1;

// A process whose files all hold the same text.
class FakeProcess {
 public:
  FakeProcess() {
    const std::string text = "/proc/self/fd/" + std::to_string(text_.get());
    std::filesystem::create_directories(scratch_.PathOf("task/1"));
    for (const char* name : {"cgroup", "children", "cmdline", "comm", "maps", "root", "schedstat",
                             "stack", "stat", "status", "syscall"}) {
      std::filesystem::create_symlink(text, scratch_.PathOf(name));
      std::filesystem::create_symlink(text, scratch_.PathOf("task/1/") + name);
    }
    const ScopedFd directory(open(scratch_.path().c_str(), O_PATH | O_CLOEXEC));
    Require(dup3(directory.get(), process_.fd(), O_CLOEXEC) >= 0);
  }

  const ProcDir& With(std::string_view text) {
    Require(ftruncate(text_.get(), 0) == 0 && WriteAll(text_.get(), text).ok());
    lseek(text_.get(), 0, SEEK_SET);
    return process_;
  }

 private:
  const Scratch scratch_;
  const ScopedFd text_{memfd_create("text", MFD_CLOEXEC)};
  const ProcDir process_ = ProcDir::Open(getpid()).value();
};

std::vector<std::string> ProcSeeds() {
  const std::string maps =
      "00400000-00452000 r-xp 00001000 fe:1a 173521      /opt/my app (deleted)\n"
      "7ffd00000000-7ffd00002000 r-xp 00000000 00:00 0   [vdso]\n";
  const std::string status =
      "Name:\ta\\nb\nState:\tS (sleeping)\nTgid:\t7\nPid:\t7\nPPid:\t1\nTracerPid:\t0\n"
      "Uid:\t5\t5\t5\t5\nGid:\t6\t6\t6\t6\nNSpid:\t7\t1\nVmRSS:\t  12 kB\nRssAnon:\t 4 kB\n"
      "Threads:\t2\nCapPrm:\t0000000000000000\nSeccomp:\t2\nvoluntary_ctxt_switches:\t9\n";
  const std::string stat =
      "7 (a) b) S 1 7 7 0 -1 4194304 90 0 1 0 2 3 4 5 20 0 1 0 1234 999 88 "
      "18446744073709551615 4194304 4200000 140737488347136 0 0\n";
  const std::string system_call = "202 0x7f00 0x80 0x0 0x0 0x0 0x0 0x7ffd0000 0x401000\n";
  const std::string stack = "[<0>] futex_wait+0x1f/0x80\n[<0>] do_syscall_64+0x5b/0x110\n";
  const std::string cgroup =
      "1:name=systemd:/machine.slice/machine-a.scope\n0::/system.slice/docker-" +
      std::string(64, 'a') + ".scope\n";
  return {maps, status, stat, system_call, stack, cgroup};
}

bool FuzzProc(std::string_view input) {
  static FakeProcess fake;
  IoDeadline direct({}, IoDeadline::kEndless);
  const IoDeadline::Scope scope(direct);
  const ProcDir& process = fake.With(input);
  const std::vector<MapsEntry> maps = process.Maps().value();
  for (const MapsEntry& entry : maps) Require(input.find(entry.path) != std::string_view::npos);
  const ProcStatus status = process.Status().value();
  process.Children();
  process.ThreadName(kThread);
  Require(process.CommandLine().find('\0') == std::string::npos);
  process.StartTime();
  OwnerOf(process);
  const Cgroup cgroup = Cgroup::Of(process);
  Require(cgroup.Unit().empty() || cgroup.IsInUnit(cgroup.Unit()));
  cgroup.Container();
  ThreadFiles thread(process, kThread);
  thread.Counts();
  const bool has_stat = thread.Stat().has_value();
  const bool is_waiting = thread.Wait().ok();
  const bool has_stack = !thread.KernelStack().empty();
  return !maps.empty() || status.process != 0 || !cgroup.path.empty() || has_stat || is_waiting ||
         has_stack;
}

const std::array kParts = {PerfMapPart(), Part{ProcSeeds, FuzzProc}};

}  // namespace

std::vector<std::string> Seeds() { return SeedsOf(kParts); }

bool Fuzz(std::string_view input) { return FuzzOneOf(kParts, input); }

}  // namespace profd::testing
