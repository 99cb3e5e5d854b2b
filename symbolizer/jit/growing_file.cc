#include "symbolizer/jit/growing_file.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>

namespace profd {
namespace {

// Files are stamped from a clock that moves once in each tick.
Duration Tick() {
  timespec resolution{};
  clock_getres(CLOCK_REALTIME_COARSE, &resolution);
  return ToDuration(resolution);
}

}  // namespace

FileState FileState::Of(const TargetFile& source) {
  const struct stat info = source.Info();
  return {static_cast<uint64_t>(info.st_size), ToDuration(info.st_mtim),
          static_cast<uint64_t>(info.st_blocks) * S_BLKSIZE};
}

Moment FileState::LastWrite(Moment bounds) const {
  const MonoTime stamp(modified - WallClockOffset());
  // The clock itself lags its tick by up to another.
  const MonoTime latest = stamp + 2 * Tick();
  const bool has_whole_seconds_only = modified % std::chrono::seconds(1) == Duration();
  if (has_whole_seconds_only || latest <= bounds.earliest || stamp >= bounds.latest) return bounds;
  return {std::max(stamp, bounds.earliest), std::min(latest, bounds.latest)};
}

std::optional<Gap> GapAt(const TargetFile& source, const FileState& file, uint64_t offset) {
  if (offset + kBlockBytes >= file.size) return std::nullopt;
  if (file.stored_bytes < file.size) {
    const auto find_data = [source, offset, size = file.size]() -> uint64_t {
      const off_t data = lseek(source.fd(), static_cast<off_t>(offset), SEEK_DATA);
      if (data >= 0) return std::min<uint64_t>(data, size);
      return errno == ENXIO ? size : offset;
    };
    const uint64_t data = source.Guarded(find_data).value_or(offset);
    if (data >= offset + kBlockBytes) return Gap{data};
  }
  if (std::min(file.size - offset, file.stored_bytes) <= kLargestBacklog) return std::nullopt;
  return Gap{file.size - kTailBytes, /*has_data=*/true};
}

std::string ReadBlock(const TargetFile& source, uint64_t offset, uint64_t end) {
  std::string bytes(std::min<uint64_t>(end - offset, kBlockBytes), '\0');
  bytes.resize(source.Read(offset, {reinterpret_cast<uint8_t*>(bytes.data()), bytes.size()}));
  return bytes;
}

}  // namespace profd
