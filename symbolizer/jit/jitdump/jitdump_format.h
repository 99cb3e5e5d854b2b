#pragma once

#include <cstdint>
#include <optional>

#include "base/byte_reader.h"
#include "symbolizer/jit/code_timeline.h"

// The layout of a jitdump, as in the kernel's tools/perf/Documentation/jitdump-specification.txt.
// All of it is untrusted.
namespace profd::jitdump {

inline constexpr uint32_t kMagic = 0x4A695444;

struct FileHeader {
  uint32_t magic;
  uint32_t version;
  uint32_t size;
  uint32_t machine;
  uint32_t reserved;
  uint32_t pid;
  uint64_t stamp;
  uint64_t flags;
};

enum class RecordType : uint32_t { kLoad, kMove, kDebugInfo, kClose, kUnwindInfo };

// `size` includes this header. One of the structures below follows it.
struct RecordHeader {
  RecordType type;
  uint32_t size;
  uint64_t stamp;
};

// Followed by a name with its NUL, and the code.
struct Load {
  uint32_t pid;
  uint32_t tid;
  uint64_t vma;
  uint64_t address;
  uint64_t size;
  uint64_t index;
};

struct Move {
  uint32_t pid;
  uint32_t tid;
  uint64_t vma;
  uint64_t old_address;
  uint64_t new_address;
  uint64_t size;
  uint64_t index;
};

// Followed by `count` entries, each with a file name and its NUL.
struct DebugInfo {
  uint64_t address;
  uint64_t count;
};

struct DebugEntry {
  uint64_t address;
  uint32_t line;
  uint32_t column;
};

// Followed by `size` bytes: an .eh_frame and its header.
struct UnwindInfo {
  uint64_t size;
  uint64_t header_size;
  uint64_t mapped_size;
};

// Why the file cannot be used, as the end of a sentence on it. Empty if it can.
std::string_view RefusalOf(const FileHeader& header);

enum class Verdict { kWhole, kUnfinished, kDamaged };

// Whether a record starts at the first of these bytes. Damage is told as early as it can be, so
// that a wrong size does not hold up all that follows.
Verdict JudgeRecord(Bytes bytes);

// Reads debug records. It learns from them whether their writer adds 0x40 to each address, as
// several do to suit the files that `perf inject` makes.
class LineReader {
 public:
  // Adds the lines of `body`, which follows a record's header, if they are for this code. False if
  // they are damaged.
  bool Read(Bytes body, AddressRange code, JitDetails& details);

 private:
  std::optional<int64_t> bias_;
};

// Adds the tables of an unwinding record's body, if it has any.
void ReadUnwindInfo(Bytes body, AddressRange code, JitDetails& details);

}  // namespace profd::jitdump
