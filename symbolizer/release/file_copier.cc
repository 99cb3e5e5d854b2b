#include "symbolizer/release/file_copier.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <vector>

#include "base/units.h"

namespace profd {
namespace {

constexpr size_t kBlockBytes = 128 << 10;
// Other files wait meanwhile.
constexpr auto kLongestCopy = std::chrono::minutes(1);

}  // namespace

absl::StatusOr<std::shared_ptr<const void>> FileCopier::Reserve(uint64_t bytes, int copy) {
  if (bytes > max_bytes_ - *bytes_) {
    return absl::ResourceExhaustedError("profd's copies would take over " + FormatSize(max_bytes_));
  }
  struct statvfs disk{};
  if (fstatvfs(copy, &disk) != 0) return ErrnoError("it cannot be copied to " + directory_);
  if (*bytes_ + 2 * bytes > disk.f_bavail * disk.f_frsize) {
    return absl::ResourceExhaustedError(directory_ + " has too little room for a copy");
  }
  *bytes_ += bytes;
  return std::shared_ptr<const void>(nullptr,
                                     [all = bytes_, bytes](const void*) { *all -= bytes; });
}

absl::StatusOr<FileCopy> FileCopier::Copy(const TargetFile& original, const std::stop_token& stop) {
  const std::string cannot_write = "it cannot be copied to " + directory_;
  ScopedFd copy(open(directory_.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600));
  if (!copy) return ErrnoError(cannot_write);
  const off_t size = original.Info().st_size;
  ASSIGN_OR_RETURN(std::shared_ptr<const void> lease, Reserve(size, copy.get()));
  if (ftruncate(copy.get(), size) != 0) return ErrnoError(cannot_write);

  const MonoTime deadline = Now() + kLongestCopy;
  std::vector<uint8_t> buffer(kBlockBytes);
  for (off_t offset = 0; offset < size; offset += kBlockBytes) {
    if (stop.stop_requested() || Now() > deadline) {
      return absl::DeadlineExceededError("copying it takes too long");
    }
    const auto block = std::span(buffer).first(std::min<size_t>(kBlockBytes, size - offset));
    if (original.Read(offset, block) != block.size()) {
      return absl::DataLossError("it cannot be read to its end");
    }
    // Holes stay holes, which the limits on naming rely on.
    if (std::ranges::all_of(block, [](uint8_t byte) { return byte == 0; })) continue;
    const ssize_t written = pwrite(copy.get(), block.data(), block.size(), offset);
    if (written != std::ssize(block)) return ErrnoError(cannot_write, written < 0 ? errno : ENOSPC);
  }
  return FileCopy{std::move(copy), original.Info(), std::move(lease)};
}

}  // namespace profd
