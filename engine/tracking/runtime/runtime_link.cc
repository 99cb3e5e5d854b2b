#include "engine/tracking/runtime/runtime_link.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "collector/files/jitdump_file.h"

namespace profd {
namespace {

// Longer arguments are paths and data, and are not worth keeping.
constexpr size_t kLongestOption = 256;
constexpr size_t kMaxOptionBytes = 16384;

// Of the environment, which may hold secrets, only the runtime's own variables are kept.
std::string OptionsOf(const ProcDir& process, const Runtime& runtime) {
  std::string options;
  const auto add = [&](absl::string_view words) {
    for (const absl::string_view word : absl::StrSplit(words, ' ', absl::SkipEmpty())) {
      if (word.size() <= kLongestOption && options.size() < kMaxOptionBytes) {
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

CodeFollower& RuntimeLink::StartFollower() {
  if (view_.follower == nullptr) {
    view_.follower =
        std::make_shared<CodeFollower>(program_.OpenAccess(), started_, program_.code());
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
  for (const auto& instance : parent.instances_) {
    if (auto forked = instance->Fork(program_)) Add(std::move(forked));
  }
  if (!instances_.empty()) hosted_ = parent.hosted_;
}

void RuntimeLink::Finish(bool program_ended) {
  for (const auto& instance : instances_) instance->OnEnd();
  if (view_.follower != nullptr) view_.follower->Finish(program_ended);
}

bool RuntimeLink::NoteJitDump(const MapsEntry& entry, bool is_old) {
  const pid_t writer = JitDumpWriterOf(entry);
  if (writer == 0) return false;
  // A forked child still maps its parent's.
  if (const ProcessAccess& access = program_.OpenAccess(); writer == access.inner_pid || !is_old) {
    StartFollower().NoteJitDump(entry, access, is_old);
  }
  return true;
}

void RuntimeLink::NoteMapping(const Mapping& mapping) {
  if (mapping.holds_generated_code()) StartFollower().NoteMayPublish();
  if (mapping.module != nullptr) {
    for (const auto& extension : mapping.module->extensions()) {
      NoteImage(dynamic_cast<const RuntimeImage&>(*extension));
    }
  }
  for (const auto& instance : instances_) instance->OnMapping(mapping);
}

void RuntimeLink::Add(std::unique_ptr<RuntimeInstance> instance) {
  if (view_.frames == nullptr) view_.frames = instance->managed_frames();
  instances_.push_back(std::move(instance));
}

void RuntimeLink::NoteImage(const RuntimeImage& image) {
  const Runtime* runtime = image.hosted();
  if (runtime == nullptr || std::ranges::count(hosted_, runtime) > 0) return;
  hosted_.push_back(runtime);
  if (std::unique_ptr<RuntimeInstance> instance = image.Attach(program_)) {
    program_.space().ForEachLive([&](const auto& piece) { instance->OnMapping(*piece.mapping); });
    Add(std::move(instance));
  }
  if (view_.kind != nullptr) return;
  view_.kind = runtime;
  StartFollower().NoteMayPublish();
  if (const ProcDir* dir = program_.OpenAccess().proc_dir()) {
    view_.evidence.options = OptionsOf(*dir, *runtime);
  }
  keeps_frame_pointers_ = runtime->KeepsFramePointers(view_.evidence);
}

void RuntimeLink::NoteSample(MonoTime time, bool ran_generated_code) {
  StartFollower().NoteSample(time);
  if (!ran_generated_code) return;
  // By now its runtime has made a file, if it ever will.
  if (!std::exchange(view_.evidence.ran_generated_code, true)) view_.follower->NoteChange();
  view_.follower->NoteMayPublish();
}

bool RuntimeLink::Tag(const SampleEvent& sample, SampleContext& context) {
  context.vm_entry.clear();
  bool complete = true;
  for (const auto& instance : instances_) complete &= instance->Tag(sample, context);
  return complete;
}

bool RuntimeLink::has_exact_tags() const {
  return std::ranges::any_of(instances_, &RuntimeInstance::has_exact_tags);
}

void RuntimeLink::AmendStack(const WalkedStack& stack) {
  for (const auto& instance : instances_) instance->AmendStack(stack);
}

bool RuntimeLink::needs_stack_pointers() const {
  return std::ranges::any_of(instances_, &RuntimeInstance::needs_stack_pointers);
}

std::vector<uint8_t> RuntimeLink::ProbeBlocked(pid_t tid) {
  for (const auto& instance : instances_) {
    if (std::vector<uint8_t> probe = instance->ProbeBlocked(tid); !probe.empty()) return probe;
  }
  return {};
}

std::string_view RuntimeLink::TagOfFutex(VirtualAddress futex) {
  for (const auto& instance : instances_) {
    if (const std::string_view tag = instance->TagOfFutex(futex); !tag.empty()) return tag;
  }
  return {};
}

FrameStepper* RuntimeLink::stepper() {
  for (const auto& instance : instances_) {
    if (FrameStepper* found = instance->stepper()) return found;
  }
  return nullptr;
}

ObjectSampler* RuntimeLink::objects() {
  for (const auto& instance : instances_) {
    if (ObjectSampler* sampler = instance->objects()) return sampler;
  }
  return nullptr;
}

std::vector<std::string> RuntimeLink::Advice() const {
  std::vector<std::string> advice;
  for (const auto& instance : instances_) {
    std::ranges::move(instance->Advice(), std::back_inserter(advice));
  }
  return advice;
}

RuntimeView RuntimeLink::View() const {
  RuntimeView view = view_;
  for (const auto& instance : instances_) {
    view.evidence.frames_read += instance->DescribeFrames();
  }
  return view;
}

}  // namespace profd
