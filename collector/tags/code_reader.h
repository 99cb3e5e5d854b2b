#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/clock.h"
#include "collector/tags/segment.h"

namespace profd {

// Code appeared at an address, or left it. A move is one of each, with the same time.
struct SdkCodeEvent {
  enum class Kind { kRetire, kLoad };
  enum class Tier { kUnknown, kUnoptimized, kOptimized, kStub };

  Kind kind = Kind::kLoad;
  MonoTime time;
  // A retirement has the id and the range of its load.
  uint64_t id = 0;
  AddressRange range;

  // For loads only. The name and the file are any bytes, and the file may be empty.
  std::string name;
  std::string file;
  uint32_t line = 0;
  Tier tier = Tier::kUnknown;
  bool invisible = false;
};

// Follows the code that a process publishes. Where it has missed something the code stays unnamed,
// and is counted. Owned by the ingest thread.
class CodeReader {
 public:
  explicit CodeReader(const SdkSegment& segment) : segment_(segment) {}

  // What happened since the last call, in time order. The first call gives all code that is live,
  // and some that was retired. Loads beyond a few megabytes of names wait for the next call, so an
  // event can be earlier than those of the call before.
  std::vector<SdkCodeEvent> Read();

  // Whether the code that was loaded with this id is still there at this instant.
  bool IsLive(uint64_t id) const;

  // True if Read has left loads for its next call.
  bool has_backlog() const { return name_budget_ < 0; }
  // Pieces of code that the process had no room for, that were gone before they were read, or that
  // were not intact.
  uint64_t lost() const;

 private:
  struct Known {
    uint32_t version = 0;
    // Empty unless a load was reported and its retirement was not.
    AddressRange live;
  };

  // These return false if the slot must be read again.
  bool ReadSlot(size_t index, MonoTime now, std::vector<SdkCodeEvent>& events);
  bool ReadLoad(size_t index, const profd_code_slot& slot, std::vector<SdkCodeEvent>& events);
  void Retire(size_t index, MonoTime time, std::vector<SdkCodeEvent>& events);

  const SdkSegment& segment_;
  std::vector<uint32_t> seen_changes_;
  std::vector<Known> known_;
  MonoTime last_read_;
  // What came and went before this was never due.
  bool caught_up_ = false;
  int64_t name_budget_ = 0;
  uint64_t missed_ = 0;
};

}  // namespace profd
