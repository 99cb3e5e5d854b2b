// What a sample costs each tool on each workload, in CPU time and in memory.

#include <absl/strings/str_format.h>

#include <map>
#include <stdexcept>
#include <thread>

#include "tests/bench/cpu/perf_run.h"
#include "tests/bench/cpu/rows.h"
#include "tests/bench/cpu/workload.h"
#include "tests/bench/support/readings.h"

namespace profd::testing {
namespace {

constexpr double kLeastRatio = 25;
constexpr double kLeastRatioWithInlines = 40;
constexpr double kMaxOwnMegabytes = 64;
// The one workload that has debug information, and a function that is always inlined there.
constexpr char kWithDebugInfo[] = "python3";
constexpr char kInlinedFunction[] = "Py_DECREF";

// In microseconds for each sample.
struct Cost {
  Readings profd;
  // The part of that from before the fetch.
  Readings sampling;
  Readings perf;
  uint64_t lost = 0;
};

struct Figures {
  Cost names;
  Cost inlines;
  Readings stored_bytes;
  Readings perf_bytes;
  Readings own_megabytes;
  Readings fetched_megabytes;
};

// Which of them watch a run. A daemon's names are cached after one fetch, so each fetch has its
// own.
struct Tools {
  bool profd = false;
  bool profd_with_lines = false;
  bool perf = false;
};

void Fetch(const DaemonRun& daemon, const Argv& flags, Cost& cost) {
  const double sampling_seconds = daemon.CpuSeconds();
  const Outcome fetch = RunDiscarding(daemon.Profctl(Argv{"fetch"} + flags));
  const double seconds = daemon.CpuSeconds() + fetch.cpu_seconds;
  const v1::GetStatusResponse status = daemon.Status();
  if (status.samples_stored() == 0) throw std::runtime_error("profd took no sample");
  cost.profd.Add(seconds * 1e6 / status.samples_stored());
  cost.sampling.Add(sampling_seconds * 1e6 / status.samples_stored());
  cost.lost += SamplesLost(status.losses());
}

void MeasureMemory(const BenchPlan& plan, const DaemonRun& daemon, Figures& figures) {
  // By then the daemon has dropped what it keeps for clients.
  constexpr auto kRest = std::chrono::seconds(16);
  const v1::GetStatusResponse status = daemon.Status();
  const auto stored = static_cast<double>(status.stored_bytes());
  figures.stored_bytes.Add(stored / status.samples_stored());
  // It hardly varies, and is slow to measure.
  if (!plan.Wants("memory") || !figures.own_megabytes.empty()) return;
  RunDiscarding(daemon.Profctl({"fetch", "--format=pprof"}));
  figures.fetched_megabytes.Add(daemon.Megabytes() - stored / 1e6);
  std::this_thread::sleep_for(kRest);
  figures.own_megabytes.Add(daemon.Megabytes() - stored / 1e6);
}

void FetchLines(const DaemonRun& daemon, Figures& figures) {
  Fetch(daemon, {"--format=pprof"}, figures.inlines);
  if (daemon.Ctl({"fetch", "--format=folded"}).find(kInlinedFunction) == std::string::npos) {
    throw std::runtime_error("no inlined function was named. Install python3.11-dbg");
  }
}

bool WantsInlines(const BenchPlan& plan, const std::string& workload) {
  return plan.Wants("inlines") && workload == kWithDebugInfo;
}

void Run(const BenchPlan& plan, const std::string& name, Tools tools, Figures& figures) {
  if (!tools.profd && !tools.profd_with_lines && !tools.perf) return;
  Workload workload(name);
  std::optional<DaemonRun> profd;
  std::optional<DaemonRun> profd_with_lines;
  std::optional<PerfRun> perf;
  if (tools.profd) profd.emplace(workload.pid());
  if (tools.profd_with_lines) profd_with_lines.emplace(workload.pid());
  if (tools.perf) perf.emplace(workload.pid());
  workload.Go();
  std::this_thread::sleep_for(plan.run);
  workload.Halt();

  if (profd) Fetch(*profd, {"--format=folded", "--no-inline"}, figures.names);
  if (profd_with_lines) FetchLines(*profd_with_lines, figures);
  if (perf) perf->Stop();
  if (profd) MeasureMemory(plan, *profd, figures);
  if (!perf) return;
  figures.perf_bytes.Add(perf->BytesPerSample());
  if (plan.Wants("cost")) figures.names.perf.Add(perf->MicrosPerSample(false));
  if (WantsInlines(plan, name)) figures.inlines.perf.Add(perf->MicrosPerSample(true));
}

void RunRound(const BenchPlan& plan, const std::string& name, Figures& figures) {
  const Tools all = {.profd = plan.Wants("cost") || plan.Wants("storage") || plan.Wants("memory"),
                     .profd_with_lines = WantsInlines(plan, name),
                     .perf = plan.Wants("cost") || WantsInlines(plan, name)};
  if (plan.together) return Run(plan, name, all, figures);
  Run(plan, name, {.profd = all.profd}, figures);
  Run(plan, name, {.perf = all.perf}, figures);
  Run(plan, name, {.profd_with_lines = all.profd_with_lines}, figures);
}

void AddCost(const std::string& measure, const Cost& cost, double least_ratio,
             BenchResults& results) {
  if (cost.perf.empty()) return;
  const double ratio = cost.perf.Median() / cost.profd.Median();
  results.Add({measure, absl::StrFormat("1/%.0f of perf's", least_ratio),
               absl::StrFormat("1/%.1f: %s, of which %.1f before the fetch%s", ratio,
                               cost.profd.Describe(" us"), cost.sampling.Median(),
                               cost.lost == 0 ? "" : "; " + std::to_string(cost.lost) + " lost"),
               ratio >= least_ratio, "perf: " + cost.perf.Describe(" us", 0)});
}

void AddStorage(const std::string& name, const Figures& figures, BenchResults& results) {
  if (name != "cc1plus" && name != "redis") return;
  const int most = name == "cc1plus" ? 256 : 32;
  results.Add({"Memory per stored sample, " + name, absl::StrFormat("under %d B", most),
               figures.stored_bytes.Describe(" B"), figures.stored_bytes.Median() < most,
               figures.perf_bytes.empty()
                   ? ""
                   : absl::StrFormat("perf.data: %.0f KiB", figures.perf_bytes.Median() / 1024)});
}

}  // namespace

void MeasureCosts(const BenchPlan& plan, BenchResults& results) {
  std::map<std::string, Figures> figures;
  for (int round = 0; round < plan.rounds; ++round) {
    for (const std::string& name : plan.workloads) RunRound(plan, name, figures[name]);
  }
  for (const std::string& name : plan.workloads) {
    AddCost("CPU per sample, " + name, figures[name].names, kLeastRatio, results);
  }
  AddCost("The same with inlines and lines, python3", figures[kWithDebugInfo].inlines,
          kLeastRatioWithInlines, results);
  for (const std::string& name : plan.workloads) {
    if (plan.Wants("storage")) AddStorage(name, figures[name], results);
  }
  if (!plan.Wants("memory")) return;
  for (const std::string& name : plan.workloads) {
    const Figures& of_workload = figures[name];
    results.Add({"The daemon's own memory, " + name, "under 64 MB",
                 absl::StrFormat("%.0f MB", of_workload.own_megabytes.Median()),
                 of_workload.own_megabytes.Median() < kMaxOwnMegabytes,
                 absl::StrFormat("just after a fetch with lines: %.0f MB",
                                 of_workload.fetched_megabytes.Median())});
  }
}

}  // namespace profd::testing
