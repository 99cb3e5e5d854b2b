#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/io/target_file.h"
#include "symbolizer/jit/code_timeline.h"

// For readers of a file that another process is still writing.
namespace profd {

// A reader takes one block at a time, so that no file can keep it from the others.
inline constexpr size_t kBlockBytes = size_t{256} << 10;
// A reader that is further behind than the first takes only the second, at the end of the file.
inline constexpr uint64_t kLargestBacklog = uint64_t{2} << 30;
inline constexpr uint64_t kTailBytes = uint64_t{256} << 20;

struct FileState {
  uint64_t size = 0;
  // Since the Unix epoch.
  Duration modified{};
  // Without its holes.
  uint64_t stored_bytes = 0;

  static FileState Of(const TargetFile& source);

  // Narrows `bounds`, within which the last write is known to lie, by the file's own time.
  Moment LastWrite(Moment bounds) const;
};

// A part of a file that a reader is to pass over.
struct Gap {
  uint64_t end = 0;
  // False for a hole, which holds nothing.
  bool has_data = false;
};

// Empty if a reader that has come to `offset` is to go on there.
std::optional<Gap> GapAt(const TargetFile& source, const FileState& file, uint64_t offset);

// The bytes from `offset`, up to `end` and at most kBlockBytes. Fewer if the file has shrunk.
std::string ReadBlock(const TargetFile& source, uint64_t offset, uint64_t end);

}  // namespace profd
