#include "runtimes/python/late_walk.h"

#include <cstring>
#include <memory>

#include "arch/machine.h"
#include "runtimes/python/walk.h"

// A walk's `host` holds its MemoryReader, and the id of the thread.

PYTHON_INLINE size_t ReadSome(PythonWalk* walk, void* into, size_t size, __u64 address) {
  return reinterpret_cast<const profd::MemoryReader*>(walk->host[0])
      ->Read(address, {static_cast<uint8_t*>(into), size});
}

PYTHON_INLINE int PythonRead(PythonWalk* walk, void* into, __u32 size, __u64 address) {
  return address != 0 && ReadSome(walk, into, size, address) == size;
}

PYTHON_INLINE __u32 PythonReadText(PythonWalk* walk, __u64 address) {
  constexpr size_t kLongest = sizeof(walk->text) - 2;
  char* text = reinterpret_cast<char*>(walk->text);
  const size_t size = ReadSome(walk, text, kLongest, address);
  const size_t length = strnlen(text, size);
  text[length] = '\0';
  return length < size || size == kLongest ? length + 1 : 0;
}

// The C library keeps the kernel's id of a thread in the structure that a pthread_t points to.
PYTHON_INLINE int PythonIsWanted(PythonWalk* walk, __u64 thread_id) {
  const auto has_id_at = [&](uint32_t offset) {
    return static_cast<uint32_t>(PythonWordAt(walk, thread_id + offset)) == walk->host[1];
  };
  return has_id_at(profd::kGlibcThreadIdOffset) || has_id_at(profd::kMuslThreadIdOffset);
}

PYTHON_INLINE __u64* PythonSlotIfNew(PythonWalk* /*walk*/, __u64* /*key*/) { return nullptr; }

namespace profd::python {
namespace {

std::unique_ptr<PythonWalk> NewWalk(const MemoryReader& memory, const PythonProbe& probe) {
  auto walk = std::make_unique<PythonWalk>();
  walk->probe = probe;
  walk->host[0] = reinterpret_cast<uintptr_t>(&memory);
  return walk;
}

std::vector<uint8_t> RecordOf(const PythonWalk& walk) {
  const auto* start = reinterpret_cast<const uint8_t*>(walk.record);
  return {start, start + walk.used};
}

}  // namespace

std::vector<uint8_t> WalkThread(const MemoryReader& memory, const PythonProbe& probe, pid_t tid,
                                VirtualAddress& state) {
  const std::unique_ptr<PythonWalk> walk = NewWalk(memory, probe);
  walk->host[1] = tid;
  PythonStart(walk.get(), state);
  for (int step = 0; step < kPythonMaxSteps && PythonStep(walk.get()) != 0;) ++step;
  state = walk->frames != 0 ? walk->thread : 0;
  return RecordOf(*walk);
}

std::vector<uint8_t> DescribeCode(const MemoryReader& memory, const PythonProbe& probe,
                                  VirtualAddress code, uint32_t identity) {
  const std::unique_ptr<PythonWalk> walk = NewWalk(memory, probe);
  if (PythonIdentify(walk.get(), code) != identity || PythonCopyCode(walk.get()) == 0) return {};
  // It may have been freed during the copy.
  walk->file = 0;
  return PythonIdentify(walk.get(), code) == identity ? RecordOf(*walk) : std::vector<uint8_t>();
}

}  // namespace profd::python
