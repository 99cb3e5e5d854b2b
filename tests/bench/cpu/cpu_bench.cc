// Measures profd against each of its targets for speed, beside its peers, and prints one table.
// Fails if it misses one.

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <stdexcept>

#include "tests/bench/cpu/rows.h"
#include "tests/bench/support/exit_status.h"
#include "tests/support/subprocess.h"

namespace profd::testing {
namespace {

std::invalid_argument Usage() {
  const BenchPlan all;
  return std::invalid_argument(
      "usage: cpu_bench [--seconds=30] [--rounds=3] [--together]\n  [--rows=" +
      absl::StrJoin(all.rows, ",") + "]\n  [--workloads=" + absl::StrJoin(all.workloads, ",") +
      "]");
}

int Positive(const std::string& text) {
  int number = 0;
  if (!absl::SimpleAtoi(text, &number) || number < 1) throw Usage();
  return number;
}

std::vector<std::string> ChosenFrom(const std::vector<std::string>& all, const std::string& list) {
  std::vector<std::string> chosen = absl::StrSplit(list, ',');
  for (const std::string& name : chosen) {
    if (std::ranges::count(all, name) == 0) throw Usage();
  }
  return chosen;
}

BenchPlan ParsePlan(const Argv& flags) {
  BenchPlan plan;
  for (const std::string& flag : flags) {
    const std::string value = flag.substr(flag.find('=') + 1);
    if (flag.starts_with("--seconds=")) {
      plan.run = std::chrono::seconds(Positive(value));
    } else if (flag.starts_with("--rounds=")) {
      plan.rounds = Positive(value);
    } else if (flag.starts_with("--rows=")) {
      plan.rows = ChosenFrom(BenchPlan().rows, value);
    } else if (flag.starts_with("--workloads=")) {
      plan.workloads = ChosenFrom(BenchPlan().workloads, value);
    } else if (flag == "--together") {
      plan.together = true;
    } else {
      throw Usage();
    }
  }
  return plan;
}

// That benchmark has its own peer and its own verdict.
void MeasureHeap(const BenchPlan& plan, BenchResults& results) {
  if (!plan.Wants("heap")) return;
  const Outcome outcome = RunToEnd({"tests/bench/heap/heap_bench", "pairs"});
  if (outcome.out.empty()) throw std::runtime_error("heap_bench failed: " + outcome.err);
  results.Add({"Heap tracking, added per malloc and free pair", "1/15 of heaptrack's",
               absl::StrReplaceAll(absl::StripAsciiWhitespace(outcome.out), {{"\n", "; "}}),
               outcome.status == 0});
}

bool Measure(const BenchPlan& plan) {
  BenchResults results;
  for (const auto measure : {MeasureCosts, MeasureSlowdown, MeasurePingPong, MeasureRate,
                             MeasureAttach, MeasureFetch, MeasureIdle, MeasureHeap}) {
    measure(plan, results);
  }
  return results.all_met();
}

}  // namespace
}  // namespace profd::testing

int main(int argc, char** argv) {
  return profd::testing::ExitStatusOf(
      [&] { return profd::testing::Measure(profd::testing::ParsePlan({argv + 1, argv + argc})); });
}
