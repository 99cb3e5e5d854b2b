#include "tests/harm/stress_target.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "base/proc_text.h"
#include "tests/harm/outside_view.h"

namespace profd::testing {

void Require(bool condition, const std::string& otherwise) {
  if (!condition) throw std::runtime_error(otherwise);
}

std::vector<Scenario> AllScenarios() {
  using enum Scenario::Trait;
  const auto late = [](const std::string& restriction, int traits) {
    return Scenario{"late-" + restriction, {"reserve", "late " + restriction}, kLate | traits, 1};
  };
  return {
      {"busy", {"thread spin", "thread work", "main work"}},
      {"thread-coroutines", {"thread coroutines", "thread coroutines"}},
      {"main-coroutines", {"main coroutines"}},
      {"tiny-stacks", {"thread tiny-stack", "main tiny-stack"}, kGlibc},
      {"thread-signal-stack", {"thread signal-stack", "thread work"}},
      {"main-signal-stack", {"main signal-stack"}},
      late("file-size", kForbids),
      late("descriptors", kForbids),
      late("address-space", kForbids | kGlibc),
      late("filter", kForbids | kGlibc),
      late("trapping-filter", kForbids | kGlibc),
      late("thread-filter", kForbids | kGlibc),
      late("instructions", kGlibc),
      late("locked-memory", kNeedsRoot),
      {"locked-memory", {"restrict locked-memory", "thread work"}, kNeedsRoot},
      {"fork-storm", {"thread forks", "thread spawns", "thread threads", "main forks"}},
      // A signal that is ignored, as SIGCHLD is, still wakes a thread that has a tracer.
      {"forks-beside-waits", {"thread epoll", "thread recv", "main forks"}},
      {"epoll-loop", {"main epoll"}},
      {"timed-waits",
       {"thread epoll", "thread sigtimedwait", "thread recv", "thread poll", "thread sleep"}},
      {"only-timed-waits", {"thread sigtimedwait", "thread epoll", "main recv"}},
      {"pipe-writes", {"main pipe-writes"}},
      {"socket-writes", {"main socket-writes"}},
      {"device-reads", {"main device-reads"}},
      {"thread-writes", {"thread pipe-writes", "thread socket-writes", "thread work"}},
      {"cgo", {"tests/harm/programs/awkward_cgo"}, kRuntime},
      // A JVM that is killed would leave the files of these two features behind.
      {"jvm",
       {"java", "-Xmx32m", "-XX:-UsePerfData", "-XX:+DisableAttachMechanism", "-cp",
        "tests/harm/programs", "Awkward"},
       kRuntime,
       3},
  };
}

const Build& ChooseBuild(const Scenario& scenario, std::mt19937_64& random) {
  while (true) {
    const Build& build = kBuilds[random() % (scenario.Is(Scenario::kRuntime) ? 3 : kBuilds.size())];
    // Without any profd, a child of a static tcmalloc can inherit a lock that is held.
    if (scenario.name.starts_with("fork") && build.name == std::string("StaticTcmalloc")) continue;
    if (build.uses_glibc || !scenario.Is(Scenario::kGlibc)) return build;
  }
}

StressTarget::StressTarget(const Scenario& scenario, const Build& build)
    : scenario_(scenario),
      process_((scenario.Is(Scenario::kRuntime) ? Argv{} : Argv{build.path}) + scenario.arguments,
               {.environment = {build.preload}}),
      descriptors_(DescriptorsOf(pid())),
      signal_masks_(SignalMasks()) {}

std::set<std::string> StressTarget::SignalMasks() const {
  std::set<std::string> masks;
  for (const pid_t tid : ThreadsOf(pid()))
    masks.insert(StatusField(ProcText(tid, "status"), "SigBlk"));
  return masks;
}

void StressTarget::LightFuse(Duration expected, std::mt19937_64& random) {
  if (!scenario_.Is(Scenario::kLate)) return;
  const uint64_t microseconds = expected / std::chrono::microseconds(1);
  process_.Send(random() % 2 == 0
                    ? absl::StrCat("trip ", 2 * microseconds)
                    : absl::StrCat("fuse ", microseconds / 4 + random() % microseconds));
}

void StressTarget::CheckRefusal(const absl::Status& refusal) const {
  const std::string message(refusal.message());
  Require(scenario_.Is(Scenario::kForbids), "it was refused: " + message);
  Require(message.find(". ") != std::string::npos, "a refusal gives no alternative: " + message);
}

std::optional<Duration> StressTarget::TrackExactly() {
  const MonoTime start = Now();
  auto started = HeapTracker::Start(pid(), {});
  if (!started.ok()) {
    CheckRefusal(started.status());
    return std::nullopt;
  }
  Tracked tracked(std::move(started));
  const auto failed = [&] { return tracked.tracker->status().phase == HeapStatus::Phase::kFailed; };
  WaitUntil("the hooks", [&] {
    tracked.Drain();
    return tracked.tracker->status().since != MonoTime() || failed() || !process_.running();
  });
  const Duration taken = Now() - start;
  tracked.Run(process_, "check");
  tracked.Run(process_, "pile");
  if (failed()) {
    CheckRefusal(tracked.tracker->status().error);
    return std::nullopt;
  }
  tracked.tracker->Stop();
  tracked.Drain();
  const double counted = tracked.Total(kPileBlockSize).objects;
  Require(std::abs(counted - kPileBlocks) < 1e-3,
          absl::StrCat(counted, " blocks were counted of ", kPileBlocks));
  Require(tracked.Live(kPileBlockSize).objects == 0, "a freed block is live");
  Require(tracked.tracker->status().counters.malformed == 0, "a record is malformed");
  Require(!IsHooked(pid()), "its code was not restored");
  return taken;
}

std::vector<std::string> StressTarget::CheckUnharmed() {
  process_.Run("check");
  Require(!IsTraced(pid()), "it is still traced");
  if (scenario_.Is(Scenario::kRuntime)) {
    WaitUntil("its own descriptors",
              [&] { return std::ranges::includes(descriptors_, DescriptorsOf(pid())); });
    WaitUntil("its own signal masks",
              [&] { return std::ranges::includes(signal_masks_, SignalMasks()); });
  } else {
    // Its threads have checked their masks themselves.
    Require(DescriptorsOf(pid()) == descriptors_, "its descriptors have changed");
  }
  const std::string output = process_.out().substr(output_seen_);
  output_seen_ += output.size();
  std::vector<std::string> disturbances;
  for (absl::string_view line : absl::StrSplit(output, '\n')) {
    if (absl::ConsumePrefix(&line, "disturbed: ")) disturbances.emplace_back(line);
  }
  return disturbances;
}

std::string StressTarget::Fate() {
  if (process_.running()) return "It runs on.";
  const Outcome outcome = process_.Wait();
  const size_t complaint = std::min(outcome.out.find("wrong: "), outcome.out.size());
  return absl::StrCat("It ended with status ", outcome.status, ". ", outcome.out.substr(complaint));
}

}  // namespace profd::testing
