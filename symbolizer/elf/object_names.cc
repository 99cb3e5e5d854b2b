#include "symbolizer/elf/object_names.h"

#include <absl/hash/hash.h>

#include "base/units.h"
#include "symbolizer/elf/name_tables.h"
#include "symbolizer/elf/names_pool.h"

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

class ObjectNames::State final : public NamesPool::Member {
 public:
  State(const std::shared_ptr<const ObjectFile>& file, std::shared_ptr<DebuginfodClient> debuginfod,
        std::shared_ptr<NamesPool> pool)
      : file_(file), pool_(std::move(pool)), finder_(file, std::move(debuginfod)) {}
  ~State() { pool_->Report(*this, 0); }

  template <typename Question>
  auto Ask(Question question) {
    return WithinLimits([&] { return question(TablesLocked()); });
  }

  bool Refresh() {
    if (!files_) return false;
    if (!time_.is_spent()) time_ = CpuBudget(limits_.cpu_time);
    deadline_ = IoDeadline(IoKeyOf(*file_), limits_.waiting);
    return WithinLimits([&] { return RefreshLocked(); });
  }

  std::vector<std::shared_ptr<const ObjectFile>> OpenDebugFiles() {
    if (!files_) {
      files_ = WithinLimits(
          [&] { return finder_.Search(search_problems_, {}, DebugFileFinder::Scope::kThisHost); });
    }
    std::vector<std::shared_ptr<const ObjectFile>> open = {files_->split, files_->supplement};
    std::erase_if(open, [&](const auto& file) { return !file || finder_.IsDownload(*file); });
    return open;
  }

  bool TryEvict() override {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return false;
    // Files that do not fit side by side would otherwise be read again for each address.
    if (tables_ && std::exchange(was_evicted_, true)) max_bytes_ = tables_->bytes() / 2;
    tables_.reset();
    reported_bytes_ = 0;
    return true;
  }

  bool TryDropDwarf() override {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || !tables_ || !tables_->holds_dwarf()) return false;
    tables_.reset();
    reported_bytes_ = 0;
    return true;
  }

  bool has_symbol_table() const { return has_symbol_table_; }
  bool has_debug_info() const { return files_ && files_->dwarf; }

  const std::vector<std::string>& ListProblems() {
    all_problems_ = search_problems_;
    if (time_.is_spent()) {
      all_problems_.Add("naming the code of " + file_->path() + " took over " +
                        FormatDuration(limits_.cpu_time) +
                        " of CPU time, so lines and inlined functions are not shown, and some "
                        "names stay mangled");
    }
    for (const std::string& sentence : table_problems_.sentences()) all_problems_.Add(sentence);
    return all_problems_.sentences();
  }

 private:
  template <typename Work>
  auto WithinLimits(Work work) -> decltype(work()) {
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

  NameTables& TablesLocked() {
    if (!files_) files_ = finder_.Search(search_problems_);
    if (!tables_) {
      const NameTables::ByteLimits byte_limits{std::min(limits_.symbol_bytes, max_bytes_),
                                               std::min(limits_.dwarf_bytes, max_bytes_)};
      tables_.emplace(file_, *files_, byte_limits, time_, table_problems_);
      has_symbol_table_ = tables_->has_symbol_table();
    }
    return *tables_;
  }

  bool RefreshLocked() {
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

  const std::shared_ptr<const ObjectFile> file_;
  const std::shared_ptr<NamesPool> pool_;
  const NamingLimits& limits_ = pool_->limits();
  DebugFileFinder finder_;
  // Empty until the first question.
  std::optional<DebugFiles> files_;
  // A file that has once used this up gets no more.
  CpuBudget time_{limits_.cpu_time};
  IoDeadline deadline_{IoKeyOf(*file_), limits_.waiting};
  bool has_symbol_table_ = false;
  // From the latest search only, so that what has been put right is no longer reported.
  Problems search_problems_;
  Problems table_problems_;
  Problems all_problems_;

  // Guards what an eviction touches, which is all that follows.
  std::mutex mutex_;
  std::optional<NameTables> tables_;
  uint64_t reported_bytes_ = 0;
  // These last until the next refresh.
  bool was_evicted_ = false;
  uint64_t max_bytes_ = UINT64_MAX;
};

ObjectNames::ObjectNames(const std::shared_ptr<const ObjectFile>& file,
                         std::shared_ptr<DebuginfodClient> debuginfod,
                         std::shared_ptr<NamesPool> pool)
    : state_(std::make_unique<State>(file, std::move(debuginfod),
                                     pool ? std::move(pool) : NamesPool::OfProcess())) {}

ObjectNames::~ObjectNames() = default;

std::optional<NativeRegion> ObjectNames::RegionAt(FileAddress address) {
  return state_->Ask([&](NameTables& tables) { return tables.RegionAt(address.value); });
}

std::vector<SourceFrame> ObjectNames::FramesAt(FileAddress address) {
  return state_->Ask([&](NameTables& tables) { return tables.FramesAt(address.value); });
}

bool ObjectNames::Refresh() { return state_->Refresh(); }

std::vector<std::shared_ptr<const ObjectFile>> ObjectNames::OpenDebugFiles() {
  return state_->OpenDebugFiles();
}

bool ObjectNames::has_symbol_table() const { return state_->has_symbol_table(); }

bool ObjectNames::has_debug_info() const { return state_->has_debug_info(); }

const std::vector<std::string>& ObjectNames::problems() const { return state_->ListProblems(); }

}  // namespace profd
