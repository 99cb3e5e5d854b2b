#include "symbolizer/module_cache.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/text.h"

namespace profd {
namespace {

std::string VersionOf(const struct stat& info) {
  return absl::StrCat(info.st_size, " ", info.st_mtim.tv_sec, ".", info.st_mtim.tv_nsec);
}

// Stripping keeps the build id, and so does a rebuild that only renames a function. Copies from one
// package or image keep their time too. Anyone can forge an id, so one user's file never stands in
// for another's. A file without an id is the same only as itself.
std::string BuildOf(const ObjectFile& file, const struct stat& info) {
  const std::string id = !file.build_id().empty()
                             ? file.build_id()
                             : absl::StrCat(info.st_dev, ":", info.st_ino, ":", info.st_ctim.tv_sec,
                                            ".", info.st_ctim.tv_nsec);
  return absl::StrCat(id, " ", VersionOf(info), " ", info.st_uid, " ",
                      ToAbsl(BaseName(file.path())));
}

// Processes that have one file at one path in one root reach it through the same mount.
std::string ViewOf(const std::string& path, int root) {
  return absl::StrCat(MountOf(root), " ", CachedInfo(root).st_ino, " ", path);
}

bool IsInUse(const std::shared_ptr<OpenFile>& file) { return file.use_count() > 1; }

}  // namespace

ModuleCache::Found ModuleCache::FindAs(FileId id, const std::string& view) const {
  const auto entry = by_file_.find(std::pair(id, view));
  std::shared_ptr<const OpenFile> file = entry != by_file_.end() ? entry->second.lock() : nullptr;
  if (file == nullptr || VersionOf(file->source.Info()) != file->version) return {};
  return {file->module.lock(), std::move(file)};
}

ModuleCache::Found ModuleCache::Find(FileId id, const std::string& path,
                                     absl::FunctionRef<int()> root) const {
  const Found lasting = FindAs(id, "");
  return lasting.module != nullptr ? lasting : FindAs(id, ViewOf(path, root()));
}

absl::StatusOr<ModuleCache::Found> ModuleCache::Add(FileId id, const TargetFile& source,
                                                    const std::string& path,
                                                    const std::shared_ptr<const ScopedFd>& root) {
  ASSIGN_OR_RETURN(const auto object, ObjectFile::Open(source, path, root));
  if (by_file_.size() + by_build_.size() >= next_sweep_) {
    const auto is_gone = [](const auto& entry) { return entry.second.expired(); };
    absl::erase_if(by_file_, is_gone);
    absl::erase_if(by_build_, is_gone);
    next_sweep_ = 2 * (by_file_.size() + by_build_.size()) + 128;
  }
  const struct stat info = source.Info();
  const LastingMounts& lasting = releaser_->lasting_mounts();
  const auto file = std::make_shared<OpenFile>(OpenFile{
      .id = id,
      .path = path,
      .pins_mount = !lasting.Hold(source.fd()) || (root != nullptr && !lasting.Hold(root->get())),
      .version = VersionOf(info),
      .source = source,
      .root = root});

  std::weak_ptr<Build>& same_build = by_build_[BuildOf(*object, info)];
  std::shared_ptr<Build> build = same_build.lock();
  Found found{build != nullptr ? build->module.lock() : nullptr, file, file};
  if (found.module == nullptr || VersionOf(found.module->file().store().Info()) != build->version) {
    // Apart from its control block, which the weak pointers here keep.
    found.module = std::make_unique<Module>(object, debuginfod_, find_extensions_);
    found.opened = found.module;
    build = std::make_shared<Build>(Build{found.module, file->version, {}, file.get()});
    same_build = all_.emplace_back(build);
  }
  file->module = found.module;
  build->files.push_back(file);
  by_file_[{id, file->pins_mount ? ViewOf(path, root != nullptr ? root->get() : -1) : ""}] = file;
  return found;
}

void ModuleCache::ReleaseUnused() {
  std::erase_if(all_, [](const std::shared_ptr<Build>& build) {
    if (!build->module.expired()) return false;
    for (const std::shared_ptr<OpenFile>& file : build->files) *file = {};
    return true;
  });
  for (const std::shared_ptr<Build>& build : all_) ReleaseUnusedOf(*build);
}

void ModuleCache::ReleaseUnusedOf(Build& build) {
  const OpenFile* supplier = nullptr;
  for (const std::shared_ptr<OpenFile>& file : build.files) {
    if (IsInUse(file) && (supplier == nullptr || file.get() == build.supplier)) {
      supplier = file.get();
    }
  }
  if (std::exchange(build.supplier, supplier) != supplier) {
    releaser_->Release(build.module, supplier != nullptr
                                         ? FileReleaser::Successor{supplier->source, supplier->root}
                                         : FileReleaser::Successor{});
  }
  // One that is in nobody's way is kept, so that a program which runs again and again is opened
  // once.
  const bool may_keep = build.files.size() == 1;
  std::erase_if(build.files, [&](const std::shared_ptr<OpenFile>& file) {
    return !IsInUse(file) && (file->pins_mount || !may_keep);
  });
}

void ModuleCache::FitUnwindTables(size_t max_bytes) const {
  if (UnwindTable::BytesHeldByAll() <= max_bytes) return;
  std::vector<std::shared_ptr<Module>> alive;
  std::vector<UnwindTable*> tables;
  for (const std::shared_ptr<Build>& build : all_) {
    if (std::shared_ptr<Module> module = build->module.lock()) {
      alive.emplace_back(std::move(module))->ListUnwindTables(tables);
    }
  }
  std::ranges::sort(tables, std::greater(), &UnwindTable::bytes_held);
  // A margin, so that this is not needed again at once.
  for (UnwindTable* table : tables) {
    if (UnwindTable::BytesHeldByAll() <= max_bytes / 4 * 3) return;
    table->Shrink();
  }
}

}  // namespace profd
