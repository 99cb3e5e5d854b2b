#pragma once

#include <optional>
#include <vector>

#include "base/io/io_deadline.h"
#include "collector/heap/program/slack.h"
#include "collector/heap/program/target_memory.h"

namespace profd {

// Where profd puts the short stubs that a held thread runs: slack that is still as its file has it,
// so no thread can be running it. These calls give up if the process stalls them, so that it is
// never held for good.
class StubSpace {
 public:
  StubSpace(const std::vector<SlackPiece>& slack, TargetMemory memory, pid_t pid);

  // How many more stubs of this size fit.
  uint64_t RoomFor(uint64_t size) const;
  std::optional<AddressRange> Reserve(uint64_t size);
  absl::Status Write(AddressRange stub, std::vector<uint8_t> bytes);
  // For a stub that no thread is in. Puts the file's bytes back.
  void Erase(AddressRange stub);

  // From anywhere in the process. Empty unless all of it can be read.
  std::vector<uint8_t> Read(AddressRange range);

 private:
  const std::vector<SlackPiece>& slack_;
  TargetMemory memory_;
  std::vector<AddressRange> unused_;
  IoDeadline deadline_;
};

}  // namespace profd
