#include "collector/proc/owner.h"

#include <sys/stat.h>

#include <cstdlib>

#include "base/proc_text.h"
#include "collector/proc/namespaces.h"

namespace profd {
namespace {

// The real, effective and saved ids that `field` lists, if they are one.
std::optional<uint32_t> SoleId(const std::string& field) {
  if (field.empty()) return std::nullopt;
  char* rest = nullptr;
  const uint64_t real = std::strtoull(field.c_str(), &rest, 10);
  const uint64_t effective = std::strtoull(rest, &rest, 10);
  const uint64_t saved = std::strtoull(rest, &rest, 10);
  return real == effective && real == saved ? std::optional<uint32_t>(real) : std::nullopt;
}

}  // namespace

std::optional<Owner> OwnerOf(const ProcDir& process) {
  // The kernel escapes line breaks in the name, which comes first.
  const std::string path = process.LivePath("status");
  const std::string status = process.Read(path);
  const std::optional<uid_t> user = SoleId(StatusField(status, "Uid"));
  const std::optional<gid_t> group = SoleId(StatusField(status, "Gid"));
  // The files of a process that is not dumpable belong to root.
  struct stat file{};
  if (!user || !group || StatusField(status, "CapPrm") != "0000000000000000" ||
      fstatat(process.fd(), path.c_str(), &file, 0) != 0 || file.st_uid != *user ||
      !IsInOurUserNamespace(process)) {
    return std::nullopt;
  }
  return Owner{*user, *group};
}

}  // namespace profd
