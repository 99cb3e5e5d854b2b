#include "collector/proc/namespaces.h"

#include <sys/stat.h>

#include <cstdlib>
#include <sstream>
#include <string>

#include "base/io/file.h"

namespace profd {
namespace {

bool IsIn(const ProcDir& process, const char* entry, const struct stat& name_space) {
  struct stat theirs{};
  return fstatat(process.fd(), entry, &theirs, 0) == 0 && theirs.st_ino == name_space.st_ino;
}

Duration ParseMonotonicOffset(const std::string& timens_offsets) {
  constexpr std::string_view kKey = "monotonic";
  if (!timens_offsets.starts_with(kKey)) return {};
  char* rest = nullptr;
  const std::chrono::seconds seconds(std::strtoll(timens_offsets.c_str() + kKey.size(), &rest, 10));
  return seconds + Duration(std::strtoll(rest, nullptr, 10));
}

}  // namespace

bool IsInOurPidNamespace(const ProcDir& process) {
  struct stat ours{};
  return stat("/proc/self/ns/pid", &ours) == 0 && IsIn(process, "ns/pid", ours);
}

bool IsInOurUserNamespace(const ProcDir& process) {
  struct stat ours{};
  // A kernel without user namespaces has no such file.
  if (stat("/proc/self/ns/user", &ours) != 0) return errno == ENOENT;
  return IsIn(process, "ns/user", ours);
}

bool SharesOurRootUser(const ProcDir& process) {
  if (IsInOurUserNamespace(process)) return true;
  // Each line has an id in its namespace, that id in the reader's, and a count.
  std::istringstream ranges(ReadFileAt(process.fd(), "uid_map").value_or(""));
  for (uint64_t inner = 0, outer = 0, count = 0; ranges >> inner >> outer >> count;) {
    if (inner == 0) return outer == 0;
  }
  return false;
}

Duration MonotonicOffsetOf(const ProcDir& process) {
  return ParseMonotonicOffset(ReadFileAt(process.fd(), "timens_offsets").value_or(""));
}

Duration OwnMonotonicOffset() {
  return ParseMonotonicOffset(ReadFile("/proc/self/timens_offsets").value_or(""));
}

}  // namespace profd
