#include "runtimes/jvm/walk/reuse_log.h"

#include <utility>

namespace profd::jvm {
namespace {

// No read so far was later than this.
MonoTime TimeOfRead(const LateMemory& program) {
  return std::max({program.read_after, program.sample_time, Now()});
}

}  // namespace

void ReuseLog::WatchUnloading(VirtualAddress counter) {
  if (std::exchange(counter_, counter) != counter) Count({live_, {}, {}});
}

MonoTime ReuseLog::NoteRead(const LateMemory& program) {
  if (!Count(program)) last_loss_ = counted_;
  return counted_;
}

void ReuseLog::NoteGone(MonoTime last_ran, const LateMemory& program) {
  if (IsRecent(last_ran, program)) last_loss_ = std::max(last_loss_, TimeOfRead(program));
}

bool ReuseLog::Count(const LateMemory& program) {
  uint64_t count = unloaded_;
  const bool was_read =
      !counts_unloading() ||
      live_.Read(counter_, {reinterpret_cast<uint8_t*>(&count), sizeof(count)}) == sizeof(count);
  counted_ = std::max(last_loss_, TimeOfRead(program));
  if (was_read && std::exchange(unloaded_, count) != count) last_loss_ = counted_;
  return was_read;
}

}  // namespace profd::jvm
