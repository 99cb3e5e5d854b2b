// How fast the daemon can go, how soon it answers, and how still it keeps.

#include <absl/strings/str_format.h>

#include <thread>

#include "tests/bench/cpu/rows.h"
#include "tests/bench/cpu/workload.h"
#include "tests/bench/support/readings.h"
#include "tests/support/rpc_client.h"

namespace profd::testing {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using std::chrono::seconds;
using std::this_thread::sleep_for;

// The shortest that profd takes.
constexpr microseconds kShortestPeriod(50);
constexpr uint64_t kFetchedSamples = 100'000;

std::string PeriodFlag(Duration period) {
  return "--period=" + std::to_string(period / microseconds(1)) + "us";
}

double MillisSince(MonoTime start) {
  return std::chrono::duration<double, std::milli>(Now() - start).count();
}

// 0 if it loses samples even at 1 kHz.
double HighestKilohertz(Duration time) {
  for (Duration period = kShortestPeriod; period < milliseconds(1); period *= 2) {
    Workload workload("cc1plus");
    const DaemonRun daemon(workload.pid(), {PeriodFlag(period)});
    workload.Go();
    sleep_for(time);
    const v1::GetStatusResponse status = daemon.Status();
    const bool kept_up = SamplesLost(status.losses()) + status.losses().throttles() == 0 &&
                         Duration(status.sampling_period_ns()) <= period;
    if (kept_up && status.samples_stored() > 0) return 1e6 / period.count();
  }
  return 0;
}

}  // namespace

void MeasureRate(const BenchPlan& plan, BenchResults& results) {
  if (!plan.Wants("rate")) return;
  Readings rate;
  for (int round = 0; round < plan.rounds; ++round) rate.Add(HighestKilohertz(plan.run / 10));
  results.Add({"Highest rate with no loss, cc1plus", "20 kHz", rate.Describe(" kHz", 0),
               rate.Median() >= 20, "profd offers no more"});
}

void MeasureAttach(const BenchPlan& plan, BenchResults& results) {
  if (!plan.Wants("attach")) return;
  Workload workload("node");
  workload.Go();
  sleep_for(seconds(1));
  Readings millis;
  for (int round = 0; round < 3 * plan.rounds; ++round) {
    const MonoTime start = Now();
    const DaemonRun daemon(workload.pid());
    WaitUntil("a named JavaScript frame", [&] {
      return daemon.Ctl({"fetch", "--format=folded"}).find(";serve") != std::string::npos;
    });
    millis.Add(MillisSince(start));
  }
  results.Add({"Attach to first profile, node", "under 200 ms", millis.Describe(" ms", 0),
               millis.Median() < 200});
}

void MeasureFetch(const BenchPlan& plan, BenchResults& results) {
  if (!plan.Wants("fetch")) return;
  Workload workload("cc1plus");
  const Duration period = std::max<Duration>(plan.run / kFetchedSamples, kShortestPeriod);
  const DaemonRun daemon(workload.pid(), {PeriodFlag(period)});
  workload.Go();
  v1::GetStatusResponse before;
  while ((before = daemon.Status()).samples_stored() < kFetchedSamples)
    sleep_for(milliseconds(200));
  daemon.Ctl({"set", "--period=1ms"});
  v1::FetchRequest request;
  request.mutable_filter()->set_to_ns(before.now_ns());
  // This caches the names.
  FetchParts(daemon.socket(), request);
  Readings millis;
  for (int round = 0; round < plan.rounds; ++round) {
    const MonoTime start = Now();
    const std::vector<v1::Profile> parts = FetchParts(daemon.socket(), request);
    millis.Add(MillisSince(start));
  }
  const uint64_t lost = SamplesLost(daemon.Status().losses()) - SamplesLost(before.losses());
  results.Add({"Fetch of 100,000 cc1plus samples, all four tries", "under 1 s, and none lost",
               absl::StrFormat("%s, %d lost", millis.Describe(" ms", 0), lost),
               millis.Median() < 1000 && lost == 0});
}

void MeasureIdle(const BenchPlan& plan, BenchResults& results) {
  if (!plan.Wants("idle")) return;
  // A runtime, since its perf map is looked for too. It has no timers of its own.
  const Workload workload("python3");
  const DaemonRun daemon(workload.pid());
  RunDiscarding(daemon.Profctl({"fetch"}));
  // A new target, and a new client, are watched more closely for a while.
  sleep_for(seconds(17));
  const seconds window = std::chrono::ceil<seconds>(plan.run / 6);
  Readings wakeups;
  for (int round = 0; round < plan.rounds; ++round) {
    const auto before = static_cast<double>(daemon.Sleeps());
    sleep_for(window);
    wakeups.Add((daemon.Sleeps() - before) / window.count());
  }
  results.Add({"Wakeups with an idle target", "at most 1 a second", wakeups.Describe(" a second"),
               wakeups.Median() <= 1});
}

}  // namespace profd::testing
