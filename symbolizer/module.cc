#include "symbolizer/module.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "symbolizer/elf/symbols/folded.h"

namespace profd {

Module::Module(const std::shared_ptr<const ObjectFile>& file,
               std::shared_ptr<DebuginfodClient> debuginfod, ExtensionFinder find_extensions)
    : file_(file),
      extensions_(find_extensions != nullptr ? find_extensions(file) : FileExtensions()),
      names_(file, std::move(debuginfod)) {
  for (const auto& extension : extensions_) {
    if (const std::shared_ptr<const ObjectFile> embedded = extension->OpenEmbedded()) {
      appended_ = std::make_shared<Module>(embedded, nullptr, find_extensions);
    }
  }
}

UnwindTable& Module::OpenUnwindTable(size_t worker) {
  auto source = UnwindTable::Source::kTables;
  for (const auto& extension : extensions_) source = std::max(source, extension->unwind_source());
  const auto own_rules = [this](FileAddress address, FrameSite site) {
    std::optional<Rule> rule;
    for (const auto& extension : extensions_) {
      if (!rule) rule = extension->RuleAt(address, site);
    }
    return rule;
  };
  unwind_tables_[worker] = std::make_unique<UnwindTable>(file_, source, own_rules);
  return *unwind_tables_[worker];
}

void Module::ListUnwindTables(std::vector<UnwindTable*>& tables) const {
  for (const std::unique_ptr<UnwindTable>& table : unwind_tables_) {
    if (table != nullptr) tables.push_back(table.get());
  }
  if (appended_ != nullptr) appended_->ListUnwindTables(tables);
}

FileNames Module::NamesAt(FileAddress address, NameDepth depth) {
  const std::lock_guard lock(mutex_);
  FileNames names;
  for (const auto& extension : extensions_) {
    if (!names.region) names.region = extension->RegionAt(address);
  }
  if (!names.region) names.region = names_.RegionAt(address);
  if (depth == NameDepth::kSource) {
    names.frames = names_.FramesAt(address);
    names.has_debug_info = names_.has_debug_info();
    if (names.region && !names.frames.empty() && IsFoldedName(names.frames.back().function)) {
      names.region->name = names.frames.back().function;
    }
  }
  for (const auto& extension : extensions_) extension->AmendNames(address, names);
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
  for (const auto& extension : extensions_) extension->LoadSymbols();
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
  for (const auto& extension : extensions_) {
    if (std::string problem = extension->Problem(); !problem.empty())
      problems.push_back(std::move(problem));
  }
  return problems;
}

}  // namespace profd
