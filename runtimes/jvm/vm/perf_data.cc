#include "runtimes/jvm/vm/perf_data.h"

namespace profd::jvm {
namespace {

// The counters are in the format of the file that jstat reads, which is the same in all versions.
constexpr uint32_t kMagic = 0xc0c0feca;
constexpr Field kFirstEntry = {24, 4}, kEntryCount = {28, 4};
constexpr Field kEntryBytes = {0, 4}, kName = {4, 4}, kValue = {16, 4};
// A JVM has a few hundred.
constexpr uint64_t kMaxEntries = 2048;

}  // namespace

VirtualAddress FindUnloadCounter(const MemoryReader& memory, const VmStructs& structs) {
  const VirtualAddress start = Peek(memory, structs.AddressOf({"PerfMemory::_prologue"}));
  if (Peek<uint32_t>(memory, start) != kMagic) return 0;
  VirtualAddress entry = start + Peek(memory, start, kFirstEntry);
  for (uint64_t left = std::min(Peek(memory, start, kEntryCount), kMaxEntries); left > 0; --left) {
    if (PeekString(memory, entry + Peek(memory, entry, kName)) == "java.cls.unloadedClasses") {
      return entry + Peek(memory, entry, kValue);
    }
    entry += Peek(memory, entry, kEntryBytes);
  }
  return 0;
}

}  // namespace profd::jvm
