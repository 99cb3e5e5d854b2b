#include "runtimes/python/functions.h"

namespace profd::python {
namespace {

// About 70,000 functions.
constexpr size_t kMaxBytes = size_t{16} << 20;
constexpr size_t kBytesOfEntry = 144;

}  // namespace

uint32_t Functions::Intern(std::string name, std::string file, uint32_t first_line) {
  const size_t bytes = kBytesOfEntry + name.size() + file.size();
  Function function(std::move(name), std::move(file), first_line);
  const std::lock_guard lock(mutex_);
  if (const auto known = ids_.find(function); known != ids_.end()) return known->second;
  if (bytes_ >= kMaxBytes) return kUnknown;
  bytes_ += bytes;
  NoteGrowth(bytes);
  by_id_.push_back(&ids_.emplace(std::move(function), by_id_.size()).first->first);
  return by_id_.size() - 1;
}

bool Functions::is_full() const {
  const std::lock_guard lock(mutex_);
  return bytes_ >= kMaxBytes;
}

ManagedCode Functions::Describe(StoredFrame frame) const {
  const std::lock_guard lock(mutex_);
  const auto& [name, file, first_line] = *by_id_.at(frame.id());
  return {.frames = {{name, file, first_line, file, frame.offset()}},
          .tier = JitCode::Tier::kUnoptimized};
}

}  // namespace profd::python
