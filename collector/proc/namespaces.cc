#include "collector/proc/namespaces.h"

#include <sys/stat.h>

#include <sstream>
#include <string>

namespace profd {

bool IsSameFile(const ProcDir& process, const std::string& theirs, const std::string& ours) {
  struct stat first{};
  struct stat second{};
  return fstatat(process.fd(), theirs.c_str(), &first, 0) == 0 &&
         stat(ours.c_str(), &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

bool IsInOurPidNamespace(const ProcDir& process) {
  return IsSameFile(process, "ns/pid", "/proc/self/ns/pid");
}

bool IsInOurUserNamespace(const ProcDir& process) {
  // A kernel without user namespaces has no such file.
  if (struct stat ours{}; stat("/proc/self/ns/user", &ours) != 0) return errno == ENOENT;
  return IsSameFile(process, "ns/user", "/proc/self/ns/user");
}

Duration MonotonicOffsetOf(const ProcDir& process) {
  std::istringstream offsets(process.Read("timens_offsets"));
  std::string clock;
  int64_t seconds = 0;
  int64_t nanos = 0;
  offsets >> clock >> seconds >> nanos;
  return clock == "monotonic" ? std::chrono::seconds(seconds) + Duration(nanos) : Duration();
}

}  // namespace profd
