#pragma once

#include <cstdint>
#include <string>

#include "base/target_file.h"
#include "symbolizer/jit/code_timeline.h"

// For readers of a file that another process is still writing.
namespace profd {

inline constexpr size_t kBlockBytes = size_t{256} << 10;
// The rest waits for the next read, so that one huge file cannot starve the others.
inline constexpr uint64_t kMostBytesPerRead = uint64_t{256} << 20;
// A reader that is further behind than this takes only the end of the file.
inline constexpr uint64_t kLargestBacklog = uint64_t{2} << 30;

struct FileState {
  uint64_t size = 0;
  // Since the Unix epoch.
  Duration modified{};

  static FileState Of(const TargetFile& source);

  // Narrows `bounds`, within which the last write is known to lie, by the file's own time.
  Moment LastWrite(Moment bounds) const;
};

// The bytes from `offset`, up to `end` and at most kBlockBytes. Fewer if the file has shrunk.
std::string ReadBlock(const TargetFile& source, uint64_t offset, uint64_t end);

}  // namespace profd
