#include "symbolizer/elf/object_names.h"

#include <absl/hash/hash.h>

#include "base/units.h"
#include "symbolizer/elf/name_tables.h"

namespace profd {
namespace {

// A file that has been deleted since is still open, and as good as it was.
bool Supersedes(const std::shared_ptr<const ObjectFile>& found,
                const std::shared_ptr<const ObjectFile>& known) {
  return found && (!known || found->stamp() != known->stamp());
}

// Its debug files may be on any device, so the file itself answers for a stall.
IoKey IoKeyOf(const ObjectFile& file) {
  enum class FileHash : size_t {};
  return IoKey::Of(FileHash{absl::HashOf(file.stamp().device, file.stamp().inode)});
}

}  // namespace

ObjectNames::ObjectNames(const std::shared_ptr<const ObjectFile>& file,
                         std::shared_ptr<DebuginfodClient> debuginfod,
                         std::shared_ptr<NamesPool> pool)
    : file_(file),
      pool_(std::move(pool)),
      finder_(file, std::move(debuginfod)),
      deadline_(IoKeyOf(*file), limits_.waiting) {}

ObjectNames::~ObjectNames() { pool_->Report(*this, 0); }

template <typename Work>
auto ObjectNames::WithinLimits(Work work) {
  std::unique_lock lock(mutex_);
  const IoDeadline::Scope waiting(IoDeadline::Current() != nullptr ? *IoDeadline::Current()
                                                                   : deadline_);
  const CpuBudget::Scope running(time_);
  auto result = work();
  const uint64_t bytes = tables_ ? tables_->bytes() : 0;
  const bool has_changed = std::exchange(reported_bytes_, bytes) != bytes;
  lock.unlock();
  if (has_changed) pool_->Report(*this, bytes);
  return result;
}

NameTables& ObjectNames::TablesLocked() {
  if (!files_) files_ = finder_.Search(search_problems_);
  if (!tables_) {
    tables_ = std::make_unique<NameTables>(
        file_, *files_, ParseBudget(std::min(limits_.symbol_bytes, max_bytes_), time_),
        ParseBudget(std::min(limits_.dwarf_bytes, max_bytes_), time_), table_problems_);
  }
  return *tables_;
}

std::optional<NativeRegion> ObjectNames::RegionAt(FileAddress address) {
  return WithinLimits([&] { return TablesLocked().RegionAt(address.value); });
}

std::vector<SourceFrame> ObjectNames::FramesAt(FileAddress address) {
  return WithinLimits([&] { return TablesLocked().FramesAt(address.value); });
}

bool ObjectNames::Refresh() {
  if (!files_) return false;
  if (!time_.is_spent()) time_ = CpuBudget(limits_.cpu_time);
  deadline_ = IoDeadline(IoKeyOf(*file_), limits_.waiting);
  return WithinLimits([&] { return RefreshLocked(); });
}

bool ObjectNames::RefreshLocked() {
  search_problems_ = {};
  DebugFiles found = finder_.Search(search_problems_, *files_);
  const bool is_newer =
      Supersedes(found.split, files_->split) || Supersedes(found.supplement, files_->supplement);
  if (is_newer) files_ = std::move(found);
  was_evicted_ = false;
  const bool was_limited = std::exchange(max_bytes_, UINT64_MAX) != UINT64_MAX;
  const bool has_gaps = table_problems_.has_stall() || (tables_ && tables_->ran_out_of_memory());
  if (!is_newer && !was_limited && !has_gaps) return false;
  tables_.reset();
  table_problems_ = {};
  TablesLocked();
  return true;
}

std::vector<std::shared_ptr<const ObjectFile>> ObjectNames::OpenDebugFiles() {
  if (!files_) {
    files_ = WithinLimits(
        [&] { return finder_.Search(search_problems_, {}, DebugFileFinder::Scope::kThisHost); });
  }
  std::vector<std::shared_ptr<const ObjectFile>> open = {files_->split, files_->supplement};
  std::erase_if(open, [&](const auto& file) { return !file || finder_.IsDownload(*file); });
  return open;
}

bool ObjectNames::TryEvict(Eviction reason) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return false;
  if (reason == Eviction::kAtRest) {
    if (!tables_ || !tables_->holds_dwarf()) return false;
  } else if (tables_ && std::exchange(was_evicted_, true)) {
    // Files that do not fit side by side would otherwise be read again for each address.
    max_bytes_ = tables_->bytes() / 2;
  }
  tables_.reset();
  reported_bytes_ = 0;
  return true;
}

std::vector<std::string> ObjectNames::problems() const {
  Problems all = search_problems_;
  if (time_.is_spent()) {
    all.Add("naming the code of " + file_->path() + " took over " +
            FormatDuration(limits_.cpu_time) +
            " of CPU time, so lines and inlined functions are not shown, and some "
            "names stay mangled");
  }
  for (const std::string& sentence : table_problems_.sentences()) all.Add(sentence);
  return all.sentences();
}

}  // namespace profd
