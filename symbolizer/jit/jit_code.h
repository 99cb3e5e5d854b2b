#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/clock.h"

namespace profd {

// What a jitdump adds to a name. Offsets count from the start of the code, so they survive a move.
struct JitDetails {
  struct Line {
    uint32_t offset = 0;
    uint32_t line = 0;
    // Index in `files`.
    uint32_t file = 0;
  };

  // By ascending offset. Each holds until the next.
  std::vector<Line> lines;
  // A name is empty where it is unknown.
  std::vector<std::string> files;
  // Unwind tables, and the offset at which they take themselves to lie.
  std::vector<uint8_t> eh_frame;
  uint64_t eh_frame_offset = 0;

  // Null before the first line.
  const Line* LineAt(uint64_t offset) const;
};

// A region of code that a runtime has named.
struct JitCode {
  enum class Tier : uint8_t { kUnknown, kUnoptimized, kOptimized, kStub };

  AddressRange range;
  std::string name;
  // Where its function is declared. Empty and 0 if unknown.
  std::string file;
  uint32_t line = 0;
  Tier tier = Tier::kUnknown;
  bool invisible = false;
  // May be null.
  std::shared_ptr<const JitDetails> details;

  bool operator==(const JitCode&) const = default;
};

// When something happened: not before `earliest`, and by `latest`.
struct Moment {
  MonoTime earliest;
  MonoTime latest;

  static Moment Exactly(MonoTime time) { return {time, time}; }
  bool exact() const { return earliest == latest; }
};

struct Ownership {
  enum class Kind : uint8_t {
    kNone,
    kOwned,
    // The address changed owner at about that time. `code` is one of the two.
    kReused,
  };

  Kind kind = Kind::kNone;
  std::shared_ptr<const JitCode> code;
  Moment loaded;
  // Whether the code has since been unloaded or overwritten.
  bool dead = false;
  // The answer is the same for all later times before this one.
  MonoTime valid_until = MonoTime::max();
};

}  // namespace profd
