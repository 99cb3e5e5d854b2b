#include "engine/query/naming/build_profile.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "engine/query/advice.h"
#include "engine/query/naming/resolver.h"
#include "engine/query/naming/stripped_files.h"

namespace profd {
namespace {

constexpr int kMaxNotes = 8;

void AddNote(v1::Header& header, const std::string& note) {
  std::string text = ValidUtf8(note);
  if (!text.empty() && header.notes_size() < kMaxNotes &&
      std::ranges::count(header.notes(), text) == 0) {
    header.add_notes(std::move(text));
  }
}

bool UsesDebuginfod() {
  const char* servers = getenv("DEBUGINFOD_URLS");
  return servers != nullptr && servers[0] != '\0';
}

}  // namespace

absl::StatusOr<v1::Profile> BuildProfile(Capture capture, const Memory& memory,
                                         const v1::Filter& filter, const v1::Shape& shape,
                                         TrieForm form) {
  CatchUpWithCode(capture.targets);
  GroupDeadlines deadline;
  absl::flat_hash_set<Module*> modules;
  for (const TargetView& target : capture.targets) {
    const IoDeadline::Scope scope(deadline.With(target.facts));
    for (const auto& module : target.space.SampledModules()) {
      if (modules.insert(module.get()).second) module->LookForDebugFiles();
    }
  }
  ProfileBuilder builder;
  v1::Header& header = *builder.profile().mutable_header() = capture.header;
  header.set_start_ns(ToNanos(capture.window.from));
  header.set_end_ns(ToNanos(capture.window.until));
  header.set_wall_clock_offset_ns(WallClockOffset().count());
  for (const std::string& note : capture.source_notes) AddNote(header, note);

  Resolver resolver(capture, memory, shape, builder);
  if (capture.take_samples) {
    const Snapshot samples = std::exchange(capture.take_samples, nullptr)();
    Assemble(samples, capture.window, resolver, builder);
  }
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
