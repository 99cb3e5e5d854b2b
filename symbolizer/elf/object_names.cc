#include "symbolizer/elf/object_names.h"

#include "symbolizer/elf/debug_files/compression.h"
#include "symbolizer/elf/debug_files/debug_file_finder.h"
#include "symbolizer/elf/dwarf/debug_info.h"
#include "symbolizer/elf/region_finder.h"

namespace profd {
namespace {

bool HasSymbolTable(const std::shared_ptr<const ObjectFile>& file) {
  return file && file->FindSectionOfType(SHT_SYMTAB) != nullptr;
}

StrippedSymbols FindStrippedSymbols(const ObjectFile& file, const DebugFiles& files,
                                    Problems& problems) {
  if (HasSymbolTable(files.split)) return {.complete = files.split};
  const auto packed = OpenMiniDebugInfo(file);
  return {.unexported = problems.Check(packed.status()) ? *packed : nullptr};
}

// A file that has been deleted since is still open, and as good as it was.
bool Supersedes(const std::shared_ptr<const ObjectFile>& found,
                const std::shared_ptr<const ObjectFile>& known) {
  return found && (!known || found->stamp() != known->stamp());
}

}  // namespace

// What has been read from one set of debug files.
class ObjectNames::Sources {
 public:
  Sources(const std::shared_ptr<const ObjectFile>& file, DebugFiles files)
      : files_(std::move(files)),
        stripped_(FindStrippedSymbols(*file, files_, problems_)),
        regions_(file, stripped_, problems_) {}

  const NativeRegion* RegionAt(uint64_t address) { return regions_.Find(address); }

  std::vector<SourceFrame> FramesAt(uint64_t address) {
    if (files_.dwarf && !std::exchange(has_opened_dwarf_, true)) {
      debug_info_ = DebugInfo::Open(
          files_.dwarf, files_.supplement, [this](uint64_t at) { return SymbolAt(at); }, problems_);
    }
    return debug_info_ ? debug_info_->FramesAt(address) : std::vector<SourceFrame>();
  }

  const DebugFiles& files() const { return files_; }
  const StrippedSymbols& stripped() const { return stripped_; }
  const Problems& problems() const { return problems_; }

 private:
  std::string_view SymbolAt(uint64_t address) {
    const NativeRegion* region = regions_.Find(address);
    return region != nullptr && region->has_symbol ? region->name : std::string_view();
  }

  Problems problems_;
  DebugFiles files_;
  StrippedSymbols stripped_;
  RegionFinder regions_;
  bool has_opened_dwarf_ = false;
  std::unique_ptr<DebugInfo> debug_info_;
};

struct ObjectNames::State {
  std::shared_ptr<const ObjectFile> file;
  DebugFileFinder finder;
  // From the latest search only, so that what has been put right is no longer reported.
  Problems search_problems;
  std::optional<Sources> sources;
  Problems all_problems;
};

ObjectNames::ObjectNames(std::shared_ptr<const ObjectFile> file,
                         std::shared_ptr<DebuginfodClient> debuginfod)
    : state_(new State{file, DebugFileFinder(std::move(file), std::move(debuginfod))}) {}

ObjectNames::~ObjectNames() = default;

ObjectNames::Sources& ObjectNames::sources() {
  if (!state_->sources) {
    state_->sources.emplace(state_->file, state_->finder.Search(state_->search_problems));
  }
  return *state_->sources;
}

std::optional<NativeRegion> ObjectNames::RegionAt(FileAddress address) {
  const NativeRegion* region = sources().RegionAt(address.value);
  return region != nullptr ? std::optional(*region) : std::nullopt;
}

std::vector<SourceFrame> ObjectNames::FramesAt(FileAddress address) {
  return sources().FramesAt(address.value);
}

bool ObjectNames::Refresh() {
  if (!state_->sources) return false;
  state_->search_problems = {};
  DebugFiles found = state_->finder.Search(state_->search_problems);
  const DebugFiles& known = state_->sources->files();
  if (!Supersedes(found.split, known.split) && !Supersedes(found.supplement, known.supplement)) {
    return false;
  }
  state_->sources.emplace(state_->file, std::move(found));
  return true;
}

bool ObjectNames::has_symbol_table() const {
  if (!state_->sources) return false;
  const StrippedSymbols& stripped = state_->sources->stripped();
  return HasSymbolTable(state_->file) || stripped.complete || HasSymbolTable(stripped.unexported);
}

bool ObjectNames::has_debug_info() const {
  return state_->sources && state_->sources->files().dwarf;
}

const std::vector<std::string>& ObjectNames::problems() const {
  state_->all_problems = state_->search_problems;
  if (state_->sources) {
    for (const std::string& sentence : state_->sources->problems().sentences()) {
      state_->all_problems.Add(sentence);
    }
  }
  return state_->all_problems.sentences();
}

}  // namespace profd
