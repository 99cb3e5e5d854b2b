#include "tests/harm/write_watch.h"

#include <absl/strings/str_cat.h>
#include <linux/filter.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <filesystem>

#include "base/clock.h"
#include "base/proc_text.h"
#include "tests/harm/outside_view.h"

namespace profd::testing {
namespace {

constexpr int kListener = 200;

void InstallFilter() {
  std::vector<sock_filter> code = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const uint32_t call : {SYS_write, SYS_pwrite64, SYS_writev, SYS_pwritev, SYS_pwritev2,
                              SYS_process_vm_writev, SYS_ptrace}) {
    code.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1));
    code.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF));
  }
  code.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  const sock_fprog program{static_cast<uint16_t>(code.size()), code.data()};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  const int listener =
      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
  // The write waits for the supervisor, which by then has its copy of the listener.
  if (dup2(listener, kListener) < 0 || write(-1, "", 0) == 0) _exit(126);
  close(kListener);
}

SpawnOptions WithFilter(SpawnOptions options) {
  options.prepare = InstallFilter;
  return options;
}

std::string ReadFrom(pid_t pid, uint64_t address, size_t size) {
  std::string bytes(size, '\0');
  const iovec local{bytes.data(), size};
  const iovec remote{reinterpret_cast<void*>(address), size};
  bytes.resize(std::max<ssize_t>(0, process_vm_readv(pid, &local, 1, &remote, 1, 0)));
  return bytes;
}

std::vector<iovec> ReadVectors(pid_t pid, uint64_t address, size_t count) {
  std::vector<iovec> vectors(count);
  ReadFrom(pid, address, count * sizeof(iovec))
      .copy(reinterpret_cast<char*>(vectors.data()), count * sizeof(iovec));
  return vectors;
}

std::string Gather(pid_t pid, uint64_t address, size_t count) {
  std::string bytes;
  for (const iovec& part : ReadVectors(pid, address, count)) {
    bytes += ReadFrom(pid, reinterpret_cast<uint64_t>(part.iov_base), part.iov_len);
  }
  return bytes;
}

// The thread whose memory the descriptor is, or 0.
pid_t OwnerOfMemory(pid_t caller, int descriptor) {
  std::error_code closed;
  const std::filesystem::path path =
      std::filesystem::read_symlink(absl::StrCat("/proc/", caller, "/fd/", descriptor), closed);
  if (path.filename() != "mem") return 0;
  return std::strtol(path.parent_path().filename().c_str(), nullptr, 10);
}

// A thread that is on its way from a system call to its stop looks as if it were running.
bool IsHeld(pid_t tid) {
  for (const MonoTime deadline = Now() + std::chrono::seconds(5); Now() < deadline;) {
    const std::string status = ProcText(tid, "status");
    const std::string state = StatusField(status, "State");
    if (state.empty() || state.starts_with('Z') || state.starts_with('X')) return true;
    if (StatusNumber(status, "TracerPid") == 0) return false;
    if (state.starts_with('t') || std::isdigit(ProcText(tid, "syscall")[0]) != 0) return true;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return false;
}

}  // namespace

WriteWatch::WriteWatch(const Argv& argv, SpawnOptions options, pid_t target)
    : target_(target), process_(argv, WithFilter(std::move(options))) {
  const ScopedFd child(syscall(SYS_pidfd_open, process_.pid(), 0));
  WaitUntil("the seccomp listener", [&] {
    if (DescriptorsOf(process_.pid())[std::to_string(kListener)] != "anon_inode:seccomp notify") {
      return false;
    }
    listener_.Reset(syscall(SYS_pidfd_getfd, child.get(), kListener, 0));
    return static_cast<bool>(listener_);
  });
  supervisor_ = std::jthread([this](const std::stop_token& stop) { Supervise(stop); });
}

std::vector<WatchedWrite> WriteWatch::TakeWrites() {
  const std::lock_guard lock(mutex_);
  return std::exchange(writes_, {});
}

void WriteWatch::Supervise(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    pollfd event{listener_.get(), POLLIN};
    if (poll(&event, 1, 20) <= 0) continue;
    if ((event.revents & POLLIN) == 0) return;
    seccomp_notif request{};
    if (ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_RECV, &request) != 0) continue;
    Inspect(request.pid, request.data);
    seccomp_notif_resp response{.id = request.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_SEND, &response);
  }
}

bool WriteWatch::IsTarget(pid_t tid) const {
  return tid != 0 && std::cmp_equal(StatusOf(tid, "Tgid"), target_);
}

void WriteWatch::Inspect(pid_t caller, const seccomp_data& call) {
  const auto& arguments = call.args;
  if (call.nr == SYS_ptrace) {
    if ((arguments[0] == PTRACE_POKETEXT || arguments[0] == PTRACE_POKEDATA) &&
        IsTarget(arguments[1])) {
      Record(arguments[2], {reinterpret_cast<const char*>(&arguments[3]), sizeof(uint64_t)});
    }
  } else if (call.nr == SYS_process_vm_writev) {
    if (!IsTarget(arguments[0])) return;
    std::string bytes = Gather(caller, arguments[1], arguments[2]);
    for (const iovec& part : ReadVectors(caller, arguments[3], arguments[4])) {
      Record(reinterpret_cast<uint64_t>(part.iov_base), bytes.substr(0, part.iov_len));
      bytes.erase(0, part.iov_len);
    }
  } else if (const int file = arguments[0]; IsTarget(OwnerOfMemory(caller, file))) {
    const bool at_position =
        call.nr == SYS_write || call.nr == SYS_writev || arguments[3] == UINT64_MAX;
    const bool one_buffer = call.nr == SYS_write || call.nr == SYS_pwrite64;
    Record(at_position ? StatusNumber("\n" + ProcText(caller, absl::StrCat("fdinfo/", file)), "pos")
                       : arguments[3],
           (one_buffer ? ReadFrom : Gather)(caller, arguments[1], arguments[2]));
  }
}

void WriteWatch::Record(VirtualAddress address, const std::string& bytes) {
  const LoadedImage image(target_);
  WatchedWrite write{address, bytes.size()};
  const std::string old = image.Read(address, bytes.size());
  for (size_t i = 0; i < old.size(); ++i) write.changed_bytes += old[i] != bytes[i];
  write.touches_segment = std::ranges::any_of(image.segments(), [&](const auto& segment) {
    return segment.range.Overlaps({address, address + bytes.size()});
  });
  write.could_tear = write.changed_bytes > 1 && write.touches_segment &&
                     !std::ranges::all_of(ThreadsOf(target_), IsHeld);
  const std::lock_guard lock(mutex_);
  writes_.push_back(write);
}

}  // namespace profd::testing
