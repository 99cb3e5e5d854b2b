#include "profile/query/filter.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "base/text.h"
#include "base/units.h"
#include "profile/near_matches.h"
#include "profile/query/thread_match.h"
#include "profile/sample_type.h"
#include "profile/tags.h"

namespace profd {
namespace {

using Names = google::protobuf::RepeatedPtrField<std::string>;

// These are never unknown: asking for one that has no samples is a fair question.
constexpr auto kTasks =
    std::to_array({"mutator", "compiler", "marker", "sweeper", "scavenger", "other"});
constexpr auto kVmTags = std::to_array(
    {"Managed", "Native", "Kernel", "Runtime", "VM", "CompileOptimized", "CompileUnoptimized",
     "GCNewSpace", "GCOldSpace", "Idle", "Embedder", kBlockedTag, kPreemptedTag, kUnknownTag});
constexpr auto kUserTags = std::to_array({"Default", kUnknownTag});

template <typename List, typename Value>
bool Holds(const List& list, const Value& value) {
  return std::find(list.begin(), list.end(), value) != list.end();
}

template <typename List, typename... Values>
bool Admits(const List& wanted, const Values&... values) {
  return wanted.empty() || (Holds(wanted, values) || ...);
}

absl::Status Unknown(const char* what, const std::string& name,
                     const std::vector<std::string>& known) {
  return absl::NotFoundError(std::string("no sample in the window has the ") + what + " " +
                             Quoted(name) + ". " + Suggestion(name, known));
}

absl::Status CheckNames(const char* what, const Names& wanted, std::vector<std::string> known,
                        std::span<const char* const> standard) {
  known.insert(known.end(), standard.begin(), standard.end());
  for (const std::string& name : wanted) {
    if (!Holds(known, name)) return Unknown(what, name, known);
  }
  return {};
}

absl::Status CheckProcessesAndThreads(const v1::Filter& filter, const v1::Profile& profile) {
  std::vector<int32_t> pids;
  for (const v1::Process& process : profile.processes()) {
    pids.push_back(process.pid());
    pids.insert(pids.end(), process.ancestors().begin(), process.ancestors().end());
  }
  RETURN_IF_ERROR(CheckPids(filter, pids));
  for (const std::string& wanted : filter.threads()) {
    const auto matches = [&](const v1::Thread& it) {
      return MatchThread(wanted, it) != ThreadMatch::kNone;
    };
    if (std::ranges::any_of(profile.threads(), matches)) continue;
    const bool is_number = std::ranges::all_of(wanted, absl::ascii_isdigit);
    std::vector<std::string> known;
    for (const v1::Thread& thread : profile.threads()) {
      known.push_back(is_number ? std::to_string(thread.tid()) : thread.name());
    }
    return Unknown("thread", wanted, known);
  }
  return {};
}

absl::Status CheckKnown(const v1::Filter& filter, const v1::Profile& profile) {
  RETURN_IF_ERROR(CheckProcessesAndThreads(filter, profile));
  std::vector<std::string> tasks;
  std::vector<std::string> vm_tags;
  std::vector<std::string> user_tags;
  std::vector<std::string> classes;
  for (const v1::Context& context : profile.contexts()) {
    tasks.push_back(context.task());
    vm_tags.push_back(context.vm_tag());
    if (!context.vm_entry().empty()) vm_tags.push_back(context.vm_entry());
    user_tags.push_back(context.user_tag());
    if (!context.class_name().empty()) classes.push_back(context.class_name());
  }
  RETURN_IF_ERROR(CheckNames("task", filter.tasks(), std::move(tasks), kTasks));
  RETURN_IF_ERROR(CheckNames("VM tag", filter.vm_tags(), std::move(vm_tags), kVmTags));
  RETURN_IF_ERROR(CheckNames("class", filter.classes(), std::move(classes), {}));
  return CheckNames("user tag", filter.user_tags(), std::move(user_tags), kUserTags);
}

struct Verdict {
  bool selected = false;
  bool lost_tag = false;
};

// By index in Profile.threads.
std::vector<bool> SelectThreads(const v1::Filter& filter, const v1::Profile& profile) {
  std::vector<bool> selected;
  for (const v1::Thread& thread : profile.threads()) {
    selected.push_back(filter.threads().empty() ||
                       std::ranges::any_of(filter.threads(), [&](const std::string& wanted) {
                         return MatchThread(wanted, thread) != ThreadMatch::kNone;
                       }));
  }
  return selected;
}

// Threads whose names differ only beyond the kernel's cut cannot be told apart.
void NoteCutNames(const v1::Filter& filter, v1::Profile& profile) {
  for (const std::string& wanted : filter.threads()) {
    const auto count = std::ranges::count(profile.threads(), ThreadMatch::kUpToTheCut,
                                          [&](const auto& it) { return MatchThread(wanted, it); });
    if (count < 2) continue;
    const std::string note = "The kernel keeps only 15 bytes of a thread's name, so " +
                             Quoted(wanted) + " selects all " + FormatCount(count) +
                             " threads that start alike. Pick one by its id.";
    if (!Holds(profile.header().notes(), note)) profile.mutable_header()->add_notes(note);
  }
}

Verdict Judge(const v1::Filter& filter, const v1::Profile& profile, const v1::Context& context) {
  const v1::Thread& thread = profile.threads(context.thread());
  return {.selected = Picks(filter, profile.processes(thread.process())) &&
                      Admits(filter.tasks(), context.task()) &&
                      Admits(filter.vm_tags(), context.vm_tag(), context.vm_entry()) &&
                      Admits(filter.user_tags(), context.user_tag()) &&
                      Admits(filter.classes(), context.class_name()),
          .lost_tag = context.vm_tag() == kUnknownTag || context.user_tag() == kUnknownTag};
}

struct Census {
  uint64_t stored = 0;
  uint64_t in_window = 0;
  uint64_t lost_tags_inside = 0;
  uint64_t lost_tags_outside = 0;
};

// A column that this kind of profile does not use stays empty.
template <typename Column>
void KeepRows(const std::vector<int>& rows, Column& column) {
  if (column.empty()) return;
  int size = 0;
  for (const int row : rows) column[size++] = column[row];
  column.Truncate(size);
}

Census RemoveUnselected(const v1::Filter& filter, v1::Profile& profile) {
  const std::vector<bool> threads = SelectThreads(filter, profile);
  std::vector<Verdict> verdicts;
  for (const v1::Context& context : profile.contexts()) {
    verdicts.push_back(Judge(filter, profile, context));
    if (!threads[context.thread()]) verdicts.back().selected = false;
  }
  v1::Samples& samples = *profile.mutable_samples();
  Census census{.stored = static_cast<uint64_t>(samples.time_ns_size())};
  std::vector<int> kept;
  for (int i = 0; i < samples.time_ns_size(); ++i) {
    const uint64_t time = samples.time_ns(i);
    const bool inside = time >= filter.from_ns() && (!filter.has_to_ns() || time < filter.to_ns());
    const Verdict verdict = verdicts[samples.context(i)];
    if (verdict.lost_tag) ++(inside ? census.lost_tags_inside : census.lost_tags_outside);
    if (inside) ++census.in_window;
    if (inside && verdict.selected) kept.push_back(i);
  }
  KeepRows(kept, *samples.mutable_time_ns());
  KeepRows(kept, *samples.mutable_stack());
  KeepRows(kept, *samples.mutable_context());
  KeepRows(kept, *samples.mutable_walk_end());
  KeepRows(kept, *samples.mutable_bytes());
  KeepRows(kept, *samples.mutable_objects());
  KeepRows(kept, *samples.mutable_address());
  KeepRows(kept, *samples.mutable_duration_ns());
  KeepRows(kept, *samples.mutable_continued());
  KeepRows(kept, *samples.mutable_count());
  return census;
}

// A view of a view has been through both filters.
void RecordFilter(const v1::Filter& filter, v1::Header& header) {
  v1::Filter& both = *header.mutable_filter();
  if (filter.has_from_ns()) {
    both.set_from_ns(std::max(both.from_ns(), filter.from_ns()));
    header.set_start_ns(std::max(header.start_ns(), std::min(filter.from_ns(), header.end_ns())));
  }
  if (filter.has_to_ns()) {
    both.set_to_ns(both.has_to_ns() ? std::min(both.to_ns(), filter.to_ns()) : filter.to_ns());
    header.set_end_ns(std::min(header.end_ns(), std::max(filter.to_ns(), header.start_ns())));
  }
  if (!filter.pids().empty()) {
    *both.mutable_pids() = filter.pids();
    both.set_no_children(both.no_children() || filter.no_children());
  }
  if (!filter.threads().empty()) *both.mutable_threads() = filter.threads();
  if (!filter.tasks().empty()) *both.mutable_tasks() = filter.tasks();
  if (!filter.vm_tags().empty()) *both.mutable_vm_tags() = filter.vm_tags();
  if (!filter.user_tags().empty()) *both.mutable_user_tags() = filter.user_tags();
  if (!filter.classes().empty()) *both.mutable_classes() = filter.classes();
}

// A saved profile does not say when its gaps fell, so a part of its window gets a part of each.
void NarrowCpuGaps(const v1::Filter& filter, double part_of_window, v1::Profile& profile) {
  v1::Losses& losses = *profile.mutable_header()->mutable_losses();
  if (!losses.checked()) return;
  const auto narrowed = [&](const v1::Process& process, uint64_t nanos) {
    constexpr uint64_t kLargest = uint64_t{1} << 62;
    if (!Picks(filter, process)) return uint64_t{0};
    return static_cast<uint64_t>(static_cast<double>(std::min(nanos, kLargest)) * part_of_window);
  };
  losses.clear_unsampled_ns();
  losses.clear_excess_ns();
  for (v1::Process& process : *profile.mutable_processes()) {
    process.set_unsampled_ns(narrowed(process, process.unsampled_ns()));
    process.set_excess_ns(narrowed(process, process.excess_ns()));
    losses.set_unsampled_ns(losses.unsampled_ns() + process.unsampled_ns());
    losses.set_excess_ns(losses.excess_ns() + process.excess_ns());
  }
  if (losses.unsampled_ns() == 0) losses.clear_unsampled_cause();
}

void RecordLostTags(const Census& census, v1::Header& header) {
  uint64_t lost = census.lost_tags_inside;
  // A finished profile also counted samples that its own filter then removed.
  if (header.has_shape() && header.losses().unknown_tags() > lost + census.lost_tags_outside) {
    lost = header.losses().unknown_tags() - census.lost_tags_outside;
  }
  header.mutable_losses()->set_unknown_tags(lost);
}

void ExplainEmptiness(const v1::Filter& filter, const Census& census, v1::Header& header) {
  if (census.in_window > 0) {
    header.add_notes("The window has " + CountOf(census.in_window, "sample") + ", and " +
                     DescribeFilter(filter) + " selects none. Leave out a filter to see them.");
  } else if (census.stored > 0) {
    header.add_notes("The window is empty, with " + CountOf(census.stored, "sample") +
                     " outside it. Widen it, or leave it out.");
  } else if (header.notes().empty() && header.has_allocations()) {
    header.add_notes(
        header.allocations().view() == v1::Allocations::LIVE
            ? "No sampled allocation of this window is still live. --alloc=total shows freed ones "
              "too."
            : "No allocation was sampled in this window. Watch for longer with --duration.");
  } else if (header.notes().empty() && !IsTime(header)) {
    header.add_notes("No sample of " + SampleTypeOf(header).name() +
                     " was taken in this window. Give the target some work, or watch for longer "
                     "with --duration.");
  } else if (header.notes().empty()) {
    header.add_notes(
        "No sample was taken in this window. A thread is sampled only while it runs on a CPU, so "
        "give the target some work, or watch for longer with --duration.");
  }
}

}  // namespace

uint64_t WindowNanos(const v1::Header& header) {
  return std::max(header.start_ns(), header.end_ns()) - header.start_ns();
}

bool Picks(const v1::Filter& filter, const v1::Process& process) {
  const auto is_asked_for = [&](int32_t pid) { return Admits(filter.pids(), pid); };
  return is_asked_for(process.pid()) ||
         (!filter.no_children() && std::ranges::any_of(process.ancestors(), is_asked_for));
}

absl::Status CheckPids(const v1::Filter& filter, std::span<const int32_t> known) {
  for (const int32_t pid : filter.pids()) {
    if (Holds(known, pid)) continue;
    std::vector<std::string> candidates;
    for (const int32_t other : known) candidates.push_back(std::to_string(other));
    return absl::NotFoundError("process " + std::to_string(pid) +
                               " was not sampled in this window. " +
                               Suggestion(std::to_string(pid), candidates));
  }
  return {};
}

absl::Status ApplyFilter(const v1::Filter& filter, v1::Profile& profile) {
  if (!profile.samples().time_ns().empty()) RETURN_IF_ERROR(CheckKnown(filter, profile));
  const Census census = RemoveUnselected(filter, profile);
  v1::Header& header = *profile.mutable_header();
  const auto whole_window = static_cast<double>(WindowNanos(header));
  RecordFilter(filter, header);
  NarrowCpuGaps(filter, whole_window > 0 ? WindowNanos(header) / whole_window : 1, profile);
  RecordLostTags(census, header);
  if (profile.samples().time_ns().empty()) ExplainEmptiness(filter, census, header);
  NoteCutNames(filter, profile);
  return {};
}

std::string DescribeFilter(const v1::Filter& filter) {
  std::string flags;
  const auto add = [&](const char* flag, const std::string& value) {
    if (!flags.empty()) flags += ' ';
    const bool is_plain = value.find_first_of(" *?[") == std::string::npos;
    flags += flag + (is_plain ? Printable(value) : Quoted(value));
  };
  for (const int32_t pid : filter.pids()) add("--pid=", std::to_string(pid));
  if (filter.no_children()) add("--no-children", "");
  for (const std::string& name : filter.threads()) add("--thread=", name);
  for (const std::string& name : filter.tasks()) add("--task=", name);
  for (const std::string& name : filter.vm_tags()) add("--vm-tag=", name);
  for (const std::string& name : filter.user_tags()) add("--user-tag=", name);
  for (const std::string& name : filter.classes()) add("--class=", name);
  return flags;
}

}  // namespace profd
