#include "daemon/targets/runtime_link.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "collector/proc/jitdump_file.h"

namespace profd {
namespace {

// Longer arguments are paths and data, and are not worth keeping.
constexpr size_t kLongestOption = 256;
constexpr size_t kMostOptionBytes = 16384;

// Of the environment, which may hold secrets, only the runtime's own variables are kept.
std::string OptionsOf(const ProcDir& process, const Runtime& runtime) {
  std::string options;
  const auto add = [&](absl::string_view words) {
    for (const absl::string_view word : absl::StrSplit(words, ' ', absl::SkipEmpty())) {
      if (word.size() <= kLongestOption && options.size() < kMostOptionBytes) {
        absl::StrAppend(&options, word, " ");
      }
    }
  };
  const std::string arguments = process.ReadGuarded("cmdline").value_or("");
  for (const absl::string_view argument : absl::StrSplit(arguments, '\0')) add(argument);
  const std::string environment = process.ReadGuarded("environ").value_or("");
  for (const std::string_view name : runtime.option_variables()) {
    for (absl::string_view variable : absl::StrSplit(environment, '\0')) {
      if (absl::ConsumePrefix(&variable, std::string(name) + "=")) add(variable);
    }
  }
  return options;
}

}  // namespace

CodeReport RuntimeView::Report() const {
  return follower != nullptr ? follower->Report() : CodeReport();
}

RuntimeEvidence RuntimeView::Evidence() const {
  RuntimeEvidence all = evidence;
  for (const CodeReport& report : {Report(), ancestor ? ancestor->Report() : CodeReport()}) {
    all.has_perf_map |= report.perf_map && report.perf_map->names_code();
    all.has_jitdump |= report.jitdump && report.jitdump->names_code();
  }
  return all;
}

void RuntimeLink::Attach(const Program& program) {
  view_.follower = std::make_shared<CodeFollower>(program.access(), program.started, program.code);
  view_.follower->NoteExistingLines();
  poller_.Add(view_.follower);
}

CodeFollower& RuntimeLink::Follower(const Program& program) {
  if (view_.follower == nullptr) {
    view_.follower =
        std::make_shared<CodeFollower>(program.access(), program.started, program.code);
    poller_.Add(view_.follower);
  }
  return *view_.follower;
}

void RuntimeLink::InheritFrom(const RuntimeLink& parent) {
  const RuntimeView& origin = parent.view_;
  if (origin.kind == nullptr) return;
  view_.kind = origin.kind;
  view_.evidence.options = origin.evidence.options;
  view_.ancestor = origin.ancestor != nullptr ? origin.ancestor : origin.follower;
  keeps_frame_pointers_ = parent.keeps_frame_pointers_;
}

void RuntimeLink::Finish(bool program_ended) {
  if (view_.follower != nullptr) view_.follower->Finish(program_ended);
}

bool RuntimeLink::NoteJitDump(const MapsEntry& entry, bool is_old, const Program& program) {
  const pid_t writer = JitDumpWriterOf(entry);
  if (writer == 0) return false;
  // A forked child still maps its parent's.
  if (const ProcessAccess& access = program.access(); writer == access.inner_pid || !is_old) {
    Follower(program).NoteJitDump(entry, access, is_old);
  }
  return true;
}

void RuntimeLink::NoteMapping(const Mapping& mapping, const Program& program) {
  if (mapping.holds_generated_code()) Follower(program).NoteMayPublish();
  if (view_.kind != nullptr || mapping.module == nullptr) return;
  view_.kind = mapping.module->runtime();
  if (view_.kind == nullptr) return;
  Follower(program).NoteMayPublish();
  if (const auto& dir = program.access().dir) view_.evidence.options = OptionsOf(*dir, *view_.kind);
  keeps_frame_pointers_ = view_.kind->KeepsFramePointers(view_.evidence);
}

void RuntimeLink::NoteSample(MonoTime time, bool ran_generated_code, const Program& program) {
  Follower(program).NoteSample(time);
  if (!ran_generated_code) return;
  // By now its runtime has made a file, if it ever will.
  if (!std::exchange(view_.evidence.ran_generated_code, true)) view_.follower->NoteChange();
  view_.follower->NoteMayPublish();
  if (view_.may_inject && view_.kind != nullptr && view_.kind->has_hotspot_attach()) {
    view_.follower->NoteJvmRan(time);
  }
}

}  // namespace profd
