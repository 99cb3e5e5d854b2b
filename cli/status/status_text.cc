#include "cli/status/status_text.h"

#include <algorithm>
#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "base/units.h"
#include "export/page.h"
#include "export/report/summary.h"
#include "export/report/target_state.h"
#include "profile/tags.h"

namespace profd {
namespace {

constexpr size_t kMaxTargets = 12;
constexpr size_t kMaxRemarks = 10;

using Targets = std::span<const v1::Target* const>;

void WriteDaemon(const v1::GetStatusResponse& status, Page& page) {
  const v1::Settings& settings = status.settings();
  page.Title("profd " + status.version() + ", pid " + std::to_string(status.pid()),
             "up " + FormatDuration(Duration(status.uptime_ns())));
  page.Field("Sampler",
             status.sampler() +
                 (status.events().empty() ? "" : " with " + status.events() + " events") + ", in " +
                 (status.samples_kernel() ? "user and kernel code" : "user code only") +
                 (settings.follow_children() ? ", following forks" : ""));
  page.Field(
      "Settings",
      DescribeSettings(settings) + ", " + FormatSize(settings.stack_copy_bytes()) +
          " stack copies" + (settings.auto_stack_copy() ? " (auto)" : "") +
          (status.ring_bytes() == 0 ? "" : ", " + FormatSize(status.ring_bytes()) + " rings"));
  page.Field("Allocs", DescribeAllocationSettings(settings));
  const uint64_t untargeted = status.losses().untargeted();
  page.Field("Samples",
             FormatCount(status.samples_taken()) + " taken, " +
                 FormatCount(status.samples_stored()) + " stored in " +
                 FormatSize(status.stored_bytes()) + " of " + FormatSize(settings.buffer_bytes()) +
                 (untargeted == 0 ? "" : ", " + FormatCount(untargeted) + " of no target"));
  const Summary::Fact lost = FactOnLosses(DescribeLosses(status.losses()));
  page.Field(lost.label, lost.text, lost.style);
  if (status.stalled_calls() > 0) {
    page.Field(
        "Stalled",
        CountOf(status.stalled_calls(), "read") + " of a target's files or memory, given up on",
        Style::kWarning);
  }
  page.Field("Cost", FormatDuration(Duration(status.cpu_ns())) + " of CPU (" +
                         Percent(status.cpu_ns(), std::max<uint64_t>(status.uptime_ns(), 1)) +
                         " of one core), " + FormatSize(status.resident_bytes()) + " resident");
}

// What the user attached first, then what still runs, then the busiest.
std::vector<const v1::Target*> ByInterest(const v1::GetStatusResponse& status) {
  std::vector<const v1::Target*> targets;
  for (const v1::Target& target : status.targets()) targets.push_back(&target);
  std::ranges::sort(targets, {}, [](const v1::Target* target) {
    return std::tuple(target->state() != v1::Target::RUNNING, target->pid() != target->root_pid(),
                      ~target->samples(), target->pid());
  });
  return targets;
}

void WriteTargets(Targets targets, Page& page) {
  page.Section("Targets");
  if (targets.empty()) return page.Paragraph("None. Add one with `profctl attach PID`.");
  const size_t shown = std::min(targets.size(), kMaxTargets);
  std::vector<Row> rows;
  for (const v1::Target* target : targets.first(shown)) {
    const bool running = target->state() == v1::Target::RUNNING;
    rows.push_back(
        {.figures = {{std::to_string(target->pid())},
                     {StateName(target->state()), running ? Style::kPlain : Style::kFaint},
                     {FormatCount(target->samples())},
                     {target->samples() == 0
                          ? ""
                          : Percent(target->complete_stacks(), target->samples())},
                     {NameOf(target->tag_source())},
                     {target->runtime()}},
         .name = {target->command_line().empty() ? target->name() : target->command_line()},
         .is_function = false});
  }
  page.Table({"Pid", "State", "Samples", "Complete", "Tags", "Runtime", "Command"},
             std::move(rows));
  if (shown == targets.size()) return;
  uint64_t samples = 0;
  uint64_t running = 0;
  for (const v1::Target* target : targets.subspan(shown)) {
    samples += target->samples();
    if (target->state() == v1::Target::RUNNING) ++running;
  }
  page.Paragraph(FormatCount(targets.size() - shown) + " more (" + FormatCount(running) +
                 " running) with " + CountOf(samples, "sample") + "; --json lists them all.");
}

std::string DescribeCodeMap(const v1::CodeMap& map, const char* unit) {
  if (!map.refusal().empty()) return map.path() + " is not used: " + map.refusal();
  return map.path() + ": " + CountOf(map.lines(), unit) + ", " +
         FormatCount(map.malformed_lines()) + " malformed and skipped" +
         (map.dropped_regions() == 0
              ? ""
              : ", " + CountOf(map.dropped_regions(), "region") + " dropped at a limit");
}

std::string DescribeHeap(const v1::Heap& heap) {
  if (heap.state() == v1::Heap::REFUSED) return "refused: " + heap.refusal();
  const v1::Allocations& allocations = heap.allocations();
  if (!heap.delay().empty()) return "not hooked yet, because " + heap.delay();
  if (heap.state() == v1::Heap::WAITING) {
    return "hooked, and waiting for its first call to " +
           (allocations.allocator().empty() ? "malloc" : allocations.allocator());
  }
  const std::string losses = DescribeLosses({}, allocations);
  return (heap.state() == v1::Heap::TRACKING ? "tracking " : "stopped tracking ") +
         allocations.allocator() + ": " + FormatSize(allocations.live_bytes()) + " live, " +
         CountOf(heap.samples(), "sample") + (losses.empty() ? "" : "; " + losses);
}

// Sentences on targets. One that many share is said once.
class Remarks {
 public:
  void Add(const std::string& text, int32_t pid) {
    std::vector<int32_t>& pids = pids_[text];
    if (pids.empty()) order_.push_back(text);
    pids.push_back(pid);
  }

  bool empty() const { return order_.empty(); }

  void Write(Page& page) const {
    for (size_t i = 0; i < std::min(order_.size(), kMaxRemarks); ++i) {
      const std::vector<int32_t>& pids = pids_.at(order_[i]);
      const std::string others =
          pids.size() == 1 ? "" : " and " + CountOf(pids.size() - 1, "other");
      page.Paragraph("pid " + std::to_string(pids[0]) + others + ": " + order_[i], Style::kPlain);
    }
    if (order_.size() > kMaxRemarks) {
      page.Paragraph(FormatCount(order_.size() - kMaxRemarks) + " more; --json lists them all.");
    }
  }

 private:
  std::map<std::string, std::vector<int32_t>> pids_;
  std::vector<std::string> order_;
};

}  // namespace

std::string StatusText(const v1::GetStatusResponse& status, const ExportOptions& options) {
  Page page(options);
  WriteDaemon(status, page);
  const std::vector<const v1::Target*> targets = ByInterest(status);
  WriteTargets(targets, page);
  Remarks code_maps;
  Remarks heaps;
  Remarks advice;
  for (const v1::Target* target : targets) {
    if (target->has_code_map()) {
      code_maps.Add(DescribeCodeMap(target->code_map(), "line"), target->pid());
    }
    if (target->has_jitdump()) {
      code_maps.Add(DescribeCodeMap(target->jitdump(), "record"), target->pid());
    }
    if (target->has_heap()) heaps.Add(DescribeHeap(target->heap()), target->pid());
    for (const std::string& text : target->advice()) advice.Add(text, target->pid());
  }
  if (!code_maps.empty()) page.Section("Code maps");
  code_maps.Write(page);
  if (!heaps.empty()) page.Section("Heaps");
  heaps.Write(page);
  if (!advice.empty() || !status.advice().empty()) page.Section("Advice");
  for (const std::string& text : status.advice()) page.Paragraph(text, Style::kPlain);
  advice.Write(page);
  return std::move(page).Finish();
}

std::string DescribeAllocationSettings(const v1::Settings& settings) {
  const uint64_t interval = settings.alloc_interval_bytes();
  return std::string("native ") + (settings.native_alloc() ? "always" : "on request") +
         ", classes " + (settings.class_alloc() ? "always" : "on request") +
         (interval == 1 ? ", each one a sample" : ", one sample per " + FormatSize(interval));
}

std::string DescribeSettings(const v1::Settings& settings) {
  return "every " + FormatDuration(Duration(settings.period_ns())) + ", up to " +
         CountOf(settings.depth(), "frame") + (settings.off_cpu() ? ", watching waits" : "");
}

}  // namespace profd
