#include "symbolizer/module.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "symbolizer/dart/names.h"
#include "symbolizer/dart/snapshot.h"
#include "symbolizer/elf/folded.h"

namespace profd {

Module::Module(const std::shared_ptr<const ObjectFile>& file,
               std::shared_ptr<DebuginfodClient> debuginfod)
    : file_(file),
      is_dart_snapshot_(dart::IsSnapshot(*file)),
      dart_vm_(dart::IsVm(*file) ? std::make_unique<dart::Vm>(file) : nullptr),
      names_(file, std::move(debuginfod)) {
  if (dart_vm_ == nullptr) return;
  if (const std::shared_ptr<const ObjectFile> snapshot = dart::OpenAppendedSnapshot(*file)) {
    appended_ = std::make_shared<Module>(snapshot, nullptr);
  }
}

// A Dart snapshot's own unwind table is one frame-pointer rule for all its code.
UnwindTable& Module::OpenUnwindTable(size_t lane) {
  using Source = UnwindTable::Source;
  const Source tables = runtime_ != nullptr ? Source::kTablesAndStubs : Source::kTables;
  unwind_tables_[lane] =
      std::make_unique<UnwindTable>(file_, is_dart_snapshot_ ? Source::kInstructions : tables);
  return *unwind_tables_[lane];
}

void Module::ListUnwindTables(std::vector<UnwindTable*>& tables) const {
  for (const std::unique_ptr<UnwindTable>& table : unwind_tables_) {
    if (table != nullptr) tables.push_back(table.get());
  }
  if (appended_ != nullptr) appended_->ListUnwindTables(tables);
}

std::optional<NativeRegion> Module::GoRegionAt(FileAddress address) const {
  std::optional<GoFunction> function = go_->At(address);
  if (!function || function->name.empty()) return std::nullopt;
  return NativeRegion{.range = function->range, .name = std::move(function->name)};
}

Module::Names Module::NamesAt(FileAddress address, NameDepth depth) {
  const std::lock_guard lock(mutex_);
  // A stripped Go program is not worth decoding for the bounds that its own table has.
  const bool asks_go_first = go_ && file_->FindSectionOfType(SHT_SYMTAB) == nullptr;
  Names names{asks_go_first ? GoRegionAt(address) : std::nullopt};
  if (!names.region) names.region = names_.RegionAt(address);
  if (depth == NameDepth::kSource) {
    names.frames = names_.FramesAt(address);
    names.has_debug_info = names_.has_debug_info();
    if (names.region && !names.frames.empty() && IsFoldedName(names.frames.back().function)) {
      names.region->name = names.frames.back().function;
    }
  }
  if (dart_vm_ != nullptr) dart_vm_->Name(address, names.region);
  if (go_ && (!names.region || !names.region->has_symbol)) {
    if (std::optional<NativeRegion> region = GoRegionAt(address)) names.region = std::move(region);
  }
  if (!is_dart_snapshot_) return names;
  for (SourceFrame& frame : names.frames) {
    frame.file = dart::PathOfUri(frame.file);
    frame.function_file = dart::PathOfUri(frame.function_file);
  }
  return names;
}

void Module::LookForDebugFiles() {
  const std::lock_guard lock(mutex_);
  const bool has_changed = names_.Refresh();
  if (release_again_ && (has_changed || !release_problem_.empty())) release_again_();
}

std::vector<std::shared_ptr<const ObjectFile>> Module::OpenDebugFiles() {
  std::vector<std::shared_ptr<const ObjectFile>> files;
  if (appended_ != nullptr) files = appended_->OpenDebugFiles();
  if (dart_vm_ != nullptr) dart_vm_->LoadSymbols();
  const std::lock_guard lock(mutex_);
  std::ranges::move(names_.OpenDebugFiles(), std::back_inserter(files));
  return files;
}

void Module::NoteRelease(const std::string& problem, const std::function<void()>& again) {
  if (appended_ != nullptr) appended_->NoteRelease(problem, again);
  const std::lock_guard lock(mutex_);
  release_problem_ = problem;
  release_again_ = again;
}

std::vector<std::string> Module::Problems() {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> problems = names_.problems();
  if (!release_problem_.empty()) problems.push_back(release_problem_);
  if (dart_vm_ != nullptr && !dart_vm_->problem().empty()) problems.push_back(dart_vm_->problem());
  if (is_dart_snapshot_ && file_->FindSectionOfType(SHT_SYMTAB) == nullptr) {
    problems.push_back("the Dart code in " + file_->path() +
                       " has no names. Compile it without --strip and --save-debugging-info");
  }
  return problems;
}

}  // namespace profd
