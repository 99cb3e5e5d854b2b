#include "engine/tracking/mappings/held_files.h"

#include <string_view>

#include "base/proc_text.h"

namespace profd {
namespace {

// Reading a process's mappings gets one part of the time in so many.
constexpr int kPartsOfTime = 200;
constexpr Duration kLongestPause = std::chrono::seconds(10);

}  // namespace

void HeldFiles::Add(std::shared_ptr<const OpenFile> file) {
  pins_mount_ |= file->pins_mount;
  has_grown_ = true;
  files_.insert(std::move(file));
}

HeldFiles HeldFiles::Inherit() const {
  HeldFiles child;
  child.files_ = files_;
  child.pins_mount_ = child.has_grown_ = pins_mount_;
  return child;
}

void HeldFiles::Review(const ProcDir& process, Duration cpu_time, const ExitAlarm& alarm) {
  pins_mount_ = false;
  absl::erase_if(files_, [&](const std::shared_ptr<const OpenFile>& file) {
    pins_mount_ |= file->pins_mount;
    return file->module.expired();
  });
  if (pins_mount_ && !exit_watch_) exit_watch_ = alarm.Watch(process.pid());
  if (pins_mount_ && !DropUnmapped(process)) return;
  has_grown_ = false;
  reviewed_cpu_time_ = cpu_time;
}

bool HeldFiles::DropUnmapped(const ProcDir& process) {
  const MonoTime start = Now();
  if (start < next_read_) return false;
  // This figure is far cheaper than the list, and takes no lock of the process's.
  const uint64_t library_size =
      StatusNumber(ReadFileAt(process.fd(), process.LivePath("status")).value_or(""), "VmLib");
  if (library_size == library_size_ && !has_grown_) return true;
  const std::vector<MapsEntry> maps = process.Maps().value_or(std::vector<MapsEntry>());
  next_read_ = start + std::min(kPartsOfTime * (Now() - start), kLongestPause);
  // A process that is exiting lists nothing.
  if (maps.empty()) return false;
  library_size_ = library_size;

  // A file may have been renamed, and overlayfs numbers it differently in a record and in the list.
  absl::flat_hash_set<FileId> ids;
  absl::flat_hash_set<std::string_view> paths;
  for (const MapsEntry& entry : maps) {
    ids.emplace(entry.device, entry.inode);
    paths.insert(entry.path);
  }
  absl::erase_if(files_, [&](const std::shared_ptr<const OpenFile>& file) {
    return !ids.contains(file->id) && !paths.contains(file->path);
  });
  return true;
}

}  // namespace profd
