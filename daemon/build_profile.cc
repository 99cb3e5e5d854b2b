#include "daemon/build_profile.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "daemon/advice.h"
#include "daemon/allocation_report.h"
#include "daemon/catch_up.h"
#include "daemon/resolver.h"
#include "daemon/stripped_files.h"
#include "profile/filter.h"

namespace profd {
namespace {

constexpr int kMostNotes = 8;

void AddNote(v1::Header& header, const std::string& note) {
  std::string text = ValidUtf8(note);
  if (!text.empty() && header.notes_size() < kMostNotes &&
      std::ranges::count(header.notes(), text) == 0) {
    header.add_notes(std::move(text));
  }
}

// The profile will lack the processes that were not picked, so it could suggest none of them.
absl::Status CheckPidsOfAll(const Capture& capture, const v1::Filter& filter) {
  std::vector<pid_t> known = capture.unpicked;
  for (const TargetView& target : capture.targets) {
    known.push_back(target.facts.pid);
    known.insert(known.end(), target.facts.ancestors.begin(), target.facts.ancestors.end());
  }
  return known.empty() ? absl::OkStatus() : CheckPids(filter, known);
}

void AdviseOnHeaps(const Capture& capture, v1::Header& header) {
  for (const TargetView& target : capture.targets) {
    const auto heap = capture.heaps.find(target.facts.key);
    if (heap != capture.heaps.end()) AddNote(header, AdviceOnHeap(target, heap->second.status));
  }
}

bool UsesDebuginfod() {
  const char* servers = getenv("DEBUGINFOD_URLS");
  return servers != nullptr && servers[0] != '\0';
}

}  // namespace

absl::StatusOr<v1::Profile> BuildProfile(Capture capture, const v1::Filter& filter,
                                         const v1::Shape& shape, TrieForm form) {
  RETURN_IF_ERROR(CheckPidsOfAll(capture, filter));
  CatchUpWithCode(capture.targets);
  SeriesPatience patience;
  absl::flat_hash_set<Module*> modules;
  for (const TargetView& target : capture.targets) {
    const Patience::Scope scope(patience.With(target.facts));
    for (const auto& module : target.space.SampledModules()) {
      if (modules.insert(module.get()).second) module->LookForDebugFiles();
    }
  }
  ProfileBuilder builder;
  v1::Header& header = *builder.profile().mutable_header() = capture.header;
  header.set_start_ns(ToNanos(capture.window.from));
  header.set_end_ns(ToNanos(capture.window.until));
  header.set_wall_clock_offset_ns(WallClockOffset().count());
  if (header.kind() == v1::KIND_NATIVE_ALLOC) {
    ASSIGN_OR_RETURN(const std::vector<std::string> notes, ReportHeaps(capture, header));
    for (const std::string& note : notes) AddNote(header, note);
    AdviseOnHeaps(capture, header);
  }
  if (header.kind() == v1::KIND_CLASS_ALLOC) {
    for (const std::string& note : capture.class_notes) AddNote(header, note);
  }
  if (!capture.live_blocks.empty()) capture.samples = SnapshotOf(std::move(capture.live_blocks));

  Resolver resolver(capture.targets, *capture.kernel_frames, shape, builder);
  Assemble(capture.samples, capture.window, resolver, builder);
  capture.samples.clear();
  // A process without samples is still one that a filter may name.
  for (const TargetView& target : capture.targets) {
    if (target.facts.state != TargetFacts::State::kReplacedByExec ||
        target.facts.cpu_gap != Duration()) {
      resolver.ResolveProcess(target.facts.key);
    }
  }

  if (builder.profile().samples().stack().empty() && header.notes().empty()) {
    AddNote(header, WhyEmpty(capture));
  }
  for (const std::string& note : capture.notes) AddNote(header, note);
  for (const std::string& advice : AdviceOn(header.losses())) AddNote(header, advice);
  for (const TargetView& target : capture.targets) {
    // A known runtime has advice of its own.
    if (resolver.SawUnnamedGeneratedCode(target.facts.key) && target.runtime.kind == nullptr) {
      AddNote(header, AdviceOnUnnamedCode(target));
    }
    for (const std::string& advice : AdviceOn(target)) {
      AddNote(header, capture.targets.size() > 1 ? target.facts.name + ": " + advice : advice);
    }
  }
  v1::Profile base = std::move(builder).Finish();
  AddNote(*base.mutable_header(), AdviceOnStrippedFiles(base, UsesDebuginfod()));
  return BuildView(std::move(base), filter, shape, form);
}

}  // namespace profd
