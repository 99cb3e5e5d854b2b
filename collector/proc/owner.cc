#include "collector/proc/owner.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>

#include "base/file.h"

namespace profd {
namespace {

// The real, effective and saved ids on the line that starts with `key`, if they are one.
std::optional<uint32_t> SoleId(const std::string& status, const std::string& key) {
  const size_t line = status.find(key);
  if (line == std::string::npos) return std::nullopt;
  char* rest = nullptr;
  const uint64_t real = std::strtoull(status.c_str() + line + key.size(), &rest, 10);
  const uint64_t effective = std::strtoull(rest, &rest, 10);
  const uint64_t saved = std::strtoull(rest, &rest, 10);
  return real == effective && real == saved ? std::optional<uint32_t>(real) : std::nullopt;
}

}  // namespace

std::optional<Owner> OwnerOf(const ProcDir& process) {
  // The kernel escapes line breaks in the name, which comes first.
  const std::string path = process.LivePath("status");
  const std::string status = ReadFileAt(process.fd(), path).value_or("");
  const std::optional<uid_t> user = SoleId(status, "\nUid:");
  const std::optional<gid_t> group = SoleId(status, "\nGid:");
  // The files of a process that is not dumpable belong to root.
  struct stat file{};
  if (!user || !group || status.find("\nCapPrm:\t0000000000000000\n") == std::string::npos ||
      fstatat(process.fd(), path.c_str(), &file, 0) != 0 || file.st_uid != *user ||
      !IsInOurUserNamespace(process)) {
    return std::nullopt;
  }
  return Owner{*user, *group};
}

bool IsInOurUserNamespace(const ProcDir& process) {
  struct stat ours{};
  struct stat theirs{};
  // A kernel without user namespaces has no such file.
  if (stat("/proc/self/ns/user", &ours) != 0) return errno == ENOENT;
  return fstatat(process.fd(), "ns/user", &theirs, 0) == 0 && theirs.st_ino == ours.st_ino;
}

bool YamaRestrictsPtrace() {
  return !ReadFile("/proc/sys/kernel/yama/ptrace_scope").value_or("0").starts_with('0');
}

}  // namespace profd
