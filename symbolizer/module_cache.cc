#include "symbolizer/module_cache.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/text.h"

namespace profd {
namespace {

std::string VersionOf(const ObjectFile& file) {
  const struct stat info = file.source().Info();
  return absl::StrCat(info.st_size, " ", info.st_mtim.tv_sec, ".", info.st_mtim.tv_nsec);
}

// Stripping keeps the build id, and so does a rebuild that only renames a function. Copies from one
// package or image keep their time too. Anyone can forge an id, so one user's file never stands in
// for another's.
std::string BuildOf(const ObjectFile& file) {
  return absl::StrCat(file.build_id(), " ", VersionOf(file), " ", file.source().Info().st_uid, " ",
                      ToAbsl(BaseName(file.path())));
}

}  // namespace

std::shared_ptr<Module> ModuleCache::Entry::IfUnchanged() const {
  std::shared_ptr<Module> alive = module.lock();
  return alive != nullptr && VersionOf(alive->file()) == version ? alive : nullptr;
}

std::shared_ptr<Module> ModuleCache::Find(FileId id) const {
  const auto entry = by_file_.find(id);
  return entry == by_file_.end() ? nullptr : entry->second.IfUnchanged();
}

absl::StatusOr<std::shared_ptr<Module>> ModuleCache::Add(FileId id, TargetFile source,
                                                         const std::string& path,
                                                         std::shared_ptr<const ScopedFd> root) {
  ASSIGN_OR_RETURN(const auto file, ObjectFile::Open(std::move(source), path, std::move(root)));
  if (all_.size() >= next_sweep_) {
    const auto is_gone = [](const auto& entry) { return entry.second.module.expired(); };
    absl::erase_if(by_file_, is_gone);
    absl::erase_if(by_build_, is_gone);
    std::erase_if(all_, [](const auto& module) { return module.expired(); });
    next_sweep_ = 2 * all_.size() + 64;
  }
  Entry* same_build = file->build_id().empty() ? nullptr : &by_build_[BuildOf(*file)];
  if (same_build != nullptr) {
    if (std::shared_ptr<Module> module = same_build->IfUnchanged()) return module;
  }
  // Apart from its control block, which the weak pointers here keep.
  std::shared_ptr<Module> module = std::make_unique<Module>(file, debuginfod_);
  all_.push_back(module);
  by_file_[id] = {module, VersionOf(*file)};
  if (same_build != nullptr) *same_build = by_file_[id];
  return module;
}

void ModuleCache::FitUnwindTables(size_t most_bytes) const {
  if (UnwindTable::BytesHeldByAll() <= most_bytes) return;
  std::vector<std::shared_ptr<Module>> alive;
  std::vector<UnwindTable*> tables;
  for (const std::weak_ptr<Module>& each : all_) {
    if (std::shared_ptr<Module> module = each.lock()) {
      alive.emplace_back(std::move(module))->ListUnwindTables(tables);
    }
  }
  std::ranges::sort(tables, std::greater(), &UnwindTable::bytes_held);
  // A margin, so that this is not needed again at once.
  for (UnwindTable* table : tables) {
    if (UnwindTable::BytesHeldByAll() <= most_bytes / 4 * 3) return;
    table->Shrink();
  }
}

}  // namespace profd
