#include "collector/heap/launch_gate.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <cstdlib>

#include "agent/heap/images.h"
#include "base/file.h"
#include "collector/heap/hook_plan.h"
#include "collector/heap/refusal.h"

namespace profd {
namespace {

constexpr char kFifoPrefix[] = "/fifo-";

// Others may pass through it, in case the command changes its user, but not write to it.
absl::StatusOr<std::string> GateDirectory() {
  for (const char* parent : {"/tmp", "/var/tmp", "/dev/shm"}) {
    std::string path = absl::StrFormat("%s/profd-heap-%d", parent, geteuid());
    if (mkdir(path.c_str(), 0700) == 0) chmod(path.c_str(), 0711);
    struct stat info{};
    struct statvfs filesystem{};
    if (lstat(path.c_str(), &info) == 0 && S_ISDIR(info.st_mode) && info.st_uid == geteuid() &&
        (info.st_mode & 022) == 0 && statvfs(path.c_str(), &filesystem) == 0 &&
        (filesystem.f_flag & (ST_NOEXEC | ST_RDONLY)) == 0) {
      return path;
    }
  }
  return Refusal("profd may keep a library in none of /tmp, /var/tmp and /dev/shm",
                 "Start the program first, and then attach with --pid");
}

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> GateEnvironment() {
  ASSIGN_OR_RETURN(const std::string directory, GateDirectory());
  const Bytes library = agent::GateLibrary();
  const std::string_view contents(reinterpret_cast<const char*>(library.data()), library.size());
  const std::string path =
      absl::StrFormat("%s/%s%016x.so", directory, kGateLibraryPrefix, Fingerprint(library));
  if (ReadFile(path).value_or("") != contents) RETURN_IF_ERROR(WriteFileAtomically(path, contents));
  chmod(path.c_str(), 0755);
  // Last, because a sanitizer's runtime insists on being first.
  const std::string preloaded = Variable("LD_PRELOAD");
  return std::vector<std::string>{"LD_PRELOAD=" + preloaded + (preloaded.empty() ? "" : ":") + path,
                                  "PROFD_HEAP_GATE=" + directory + kFifoPrefix};
}

bool IsStaticCommand(const std::string& command) {
  std::vector<std::string> paths = {command};
  if (command.find('/') == std::string::npos) {
    paths = absl::StrSplit(Variable("PATH"), ':');
    for (std::string& path : paths) path += (path.empty() ? "" : "/") + command;
  }
  for (const std::string& path : paths) {
    if (access(path.c_str(), X_OK) != 0) continue;
    return IsStaticProgram(ScopedFd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)));
  }
  return false;
}

absl::StatusOr<std::unique_ptr<LaunchGate>> LaunchGate::Create(pid_t pid) {
  ASSIGN_OR_RETURN(const std::string directory, GateDirectory());
  std::unique_ptr<LaunchGate> gate(new LaunchGate(directory + kFifoPrefix + std::to_string(pid)));
  RETURN_IF_ERROR(gate->Renew());
  return gate;
}

LaunchGate::~LaunchGate() { unlink(path_.c_str()); }

void LaunchGate::Release() {
  if (!Renew().ok()) fifo_.Reset();
}

// The process goes on when the old FIFO loses its reader, and by then the next one is there.
absl::Status LaunchGate::Renew() {
  unlink(path_.c_str());
  if (mkfifo(path_.c_str(), 0600) != 0) return ErrnoError("cannot make " + path_);
  fifo_ = ScopedFd(open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  return fifo_ ? absl::OkStatus() : ErrnoError("cannot open " + path_);
}

}  // namespace profd
