#include "collector/tags/discovery.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/io/file.h"
#include "base/io/target_file.h"
#include "collector/proc/namespaces.h"

namespace profd {
namespace {

constexpr std::string_view kMemfdPath = "/memfd:" PROFD_MEMFD_NAME;
// A process has one, but for a moment while it starts or forks.
constexpr int kMaxCandidates = 4;

// Opens the file behind a link in /proc for writing, if it is the one that is mapped. Nothing else
// is opened or even examined, since that could block or have effects.
ScopedFd OpenIfMapped(int directory, const std::string& link, const MapsEntry& mapping) {
  char target[64];
  const ssize_t length = readlinkat(directory, link.c_str(), target, sizeof target);
  if (length < 0 || WithoutDeletedMark({target, static_cast<size_t>(length)}) != kMemfdPath) {
    return {};
  }
  const ScopedFd handle(openat(directory, link.c_str(), O_PATH | O_CLOEXEC));
  const struct stat file = CachedInfo(handle.get());
  if (!S_ISREG(file.st_mode) || file.st_ino != mapping.inode || file.st_dev != mapping.device ||
      file.st_nlink != 0) {
    return {};
  }
  return ScopedFd(open(PathOfDescriptor(handle.get()).c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK));
}

ScopedFd OpenByDescriptor(const ProcDir& process, const MapsEntry& mapping) {
  const std::string directory = process.LivePath("fd");
  ScopedFd found;
  ListDirectory(process.fd(), directory, [&](const char* name, ino_t) {
    found = OpenIfMapped(process.fd(), directory + "/" + name, mapping);
    return !found;
  });
  return found;
}

// This needs privilege, but works after the process has closed its descriptor.
ScopedFd OpenByMapping(const ProcDir& process, const MapsEntry& mapping) {
  const std::string link = MappingLink(mapping.range);
  return UnlessStalled(IoKey::OfProcess(process.pid()),
                       [directory = ShareDescriptor(process.fd()), link, mapping] {
                         return OpenIfMapped(directory->get(), link, mapping);
                       })
      .value_or(ScopedFd());
}

absl::StatusOr<SdkSegment> MapSegment(const ProcDir& process, const MapsEntry& mapping) {
  ScopedFd fd = OpenByMapping(process, mapping);
  if (!fd) fd = OpenByDescriptor(process, mapping);
  const absl::StatusOr<ProcStatus> status = process.Status();
  if (!status.ok() || (!fd && process.HasExited())) {
    return absl::NotFoundError("the process has exited");
  }
  if (!fd) {
    return absl::PermissionDeniedError(
        "cannot open the SDK's shared memory: the program has closed its descriptor, or is not "
        "yours. Run profd as root");
  }
  return SdkSegment::Map(fd.get(), status->inner_id, MonotonicOffsetOf(process));
}

}  // namespace

bool IsSdkMapping(const MapsEntry& mapping) { return mapping.path == kMemfdPath; }

absl::StatusOr<SdkSegment> FindSdkSegment(const ProcDir& process) {
  absl::Status failure = absl::NotFoundError("the process does not use the SDK");
  int candidates = 0;
  for (const MapsEntry& mapping : process.Maps().value_or(std::vector<MapsEntry>())) {
    if (!IsSdkMapping(mapping) || !mapping.writable) continue;
    absl::StatusOr<SdkSegment> segment = MapSegment(process, mapping);
    if (segment.ok()) return segment;
    if (absl::IsNotFound(failure)) failure = segment.status();
    if (++candidates == kMaxCandidates) break;
  }
  return failure;
}

}  // namespace profd
