#pragma once

#include <cstdint>
#include <string>

namespace profd {

// On a perf map or a jitdump.
struct CodeFileReport {
  std::string path;
  // Lines or records, and those among them that were passed over.
  uint64_t entries = 0;
  uint64_t malformed = 0;
  // Of holes, and of a huge file's start.
  uint64_t skipped_bytes = 0;
  // What has yet to be read.
  uint64_t unread_bytes = 0;
  // Of the code that it names, what is past a limit.
  uint64_t dropped_regions = 0;
  // Why the file is not used. Empty if it is.
  std::string refusal;

  // For a jitdump: records whose stamp fits no clock.
  uint64_t untimed = 0;

  bool names_code() const { return entries > malformed; }

  // Makes this the report on both files.
  void Add(const CodeFileReport& other) {
    path += ", " + other.path;
    entries += other.entries;
    malformed += other.malformed;
    skipped_bytes += other.skipped_bytes;
    unread_bytes += other.unread_bytes;
    dropped_regions += other.dropped_regions;
    if (refusal.empty()) refusal = other.refusal;
    untimed += other.untimed;
  }
};

}  // namespace profd
