#pragma once

#include <span>
#include <vector>

#include "base/memory_reader.h"
#include "collector/proc/maps.h"
#include "symbolizer/address_space.h"

// Finds code that has been replaced with no record: the kernel reports no mremap, and a full ring
// drops the records that it does write.
namespace profd {

// The ranges of the live pieces of files that `maps`, the kernel's list, contradicts. One that is
// merely gone counts only if records were lost, since other code may then have come and gone.
std::vector<AddressRange> FindStalePieces(const AddressSpace& space,
                                          std::span<const MapsEntry> maps,
                                          const MemoryReader& memory);

// Whether `entry` is anonymous memory that holds the same code as the file that `space` has there.
// Tools that back text with huge pages move such a copy over it.
bool IsCopyOfFile(const AddressSpace& space, const MapsEntry& entry, const MemoryReader& memory);

// Says when to look for moved code. Only generated code is ever moved, and mostly when it is new.
// So looks come soon after such memory is mapped, and then ever more rarely.
class MoveCheckPace {
 public:
  void NoteGeneratedMapping(MonoTime time);
  void NoteSample() { ++samples_; }
  void NoteCheck(MonoTime time);
  bool is_due() const { return samples_ >= due_at_; }

 private:
  static constexpr uint64_t kFewestSamples = 64;

  MonoTime last_check_;
  // Since the last check.
  uint64_t samples_ = 0;
  uint64_t due_at_ = kFewestSamples;
  uint64_t stride_ = kFewestSamples;
};

}  // namespace profd
