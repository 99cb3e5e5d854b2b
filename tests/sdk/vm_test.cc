// Profiles of the example VM, against what it says it did.

#include <signal.h>

#include <algorithm>

#include "collector/tags/layout.h"
#include "tests/sdk/vm_truth.h"
#include "tests/support/harness.h"

namespace profd::testing {
namespace {

class ExampleVm : public BothEventsTest {
 protected:
  // Attaches once it runs, and stops it after this many samples.
  void Profile(const std::string& program, uint64_t samples, const Argv& arguments = {}) {
    Subprocess& vm = StartReady(Argv{Install("examples/vm/vm"), Install(program)} + arguments);
    AttachTo(vm, {"--period=100us", "--stack-copy=8K"});
    WaitUntil("enough samples", [&] { return Status().samples_stored() >= samples; });
    Ctl({"detach", PidOf(vm)});
    vm.Signal(SIGTERM);
    ASSERT_EQ(vm.Wait().status, 0);
  }
};
WITH_BOTH_EVENTS(ExampleVm);

using ExampleVmPerCpuTest = ExampleVm;
WITH_EVENTS(ExampleVmPerCpuTest, "PerCpu");

std::string TagsOf(const v1::Context& context) {
  return context.vm_tag() + " " + (context.vm_entry().empty() ? "-" : context.vm_entry()) + " " +
         (context.user_tag() == "Default" ? "-" : context.user_tag()) + " " + context.task();
}

std::string Describe(const v1::Code& code) {
  if (code.kind() == v1::Code::NATIVE) return "";
  return std::to_string(code.tier() + (code.invisible() ? PROFD_CODE_INVISIBLE : 0)) + " " +
         code.name();
}

TEST_P(ExampleVm, EverySampleAgreesWithItsOwnLog) {
  const std::string log = scratch_.PathOf("truth");
  Profile("tests/sdk/steady.vm", 10'000, {"--threads=2", "--truth", log});
  const VmTruth truth(log);
  ASSERT_GT(truth.loads(), 100);
  const v1::Profile profile = FetchMessage();
  const v1::Samples& samples = profile.samples();
  int right_tags = 0;
  int generated_frames = 0;
  for (int i = 0; i < samples.time_ns_size(); ++i) {
    const uint64_t time = samples.time_ns(i);
    const v1::Context& context = profile.contexts(samples.context(i));
    const auto tags = truth.TagsAt(profile.threads(context.thread()).tid(), time);
    right_tags += std::ranges::count(tags, TagsOf(context)) > 0;
    if (tags.size() == 1) {
      ASSERT_EQ(TagsOf(context), tags[0]) << "at time " << time;
    }
    for (uint32_t stack = samples.stack(i); stack != 0;
         stack = profile.stacks().callers(stack - 1)) {
      const v1::Location& location = profile.locations(profile.stacks().location(stack - 1));
      const v1::Code& code = profile.codes(location.code());
      const std::string expected = truth.CodeAt(location.address(), time);
      if (expected.empty() && code.kind() != v1::Code::MANAGED) continue;
      ASSERT_EQ(Describe(code), expected) << "at " << location.address() << ", time " << time;
      ++generated_frames;
    }
  }
  // The rest fell between the change of one tag and that of the next.
  std::cout << right_tags << " of " << samples.time_ns_size() << " samples have the logged tags\n";
  EXPECT_GE(right_tags, 0.995 * samples.time_ns_size());
  EXPECT_EQ(profile.header().losses().unknown_tags(), 0);
  EXPECT_GT(generated_frames, samples.time_ns_size());
  EXPECT_GT(profile.header().dead_code_count(), 0);
}

void ExpectAllStartWith(const Folded& profile, const Folded::Frames& start) {
  const Folded others = profile.Where([&](const Folded::Frames& frames) {
    return std::ranges::mismatch(start, frames).in1 != start.end();
  });
  EXPECT_GT(profile.total(), 0);
  EXPECT_EQ(others.total(), 0) << others;
}

TEST_P(ExampleVmPerCpuTest, CanBeQueriedInEveryWay) {
  Profile("examples/vm/shop.vm", 4000);
  const std::string hash = "profd::vm::Isolate::Hash*";
  const auto hashing = [&](const Argv& options) {
    return Fetch(Argv{"--vm-tag=hash"} + options).Complete().Without("CompileLazily");
  };
  ExpectAllStartWith(hashing({"--tags=none"}), {"_start"});
  ExpectAllStartWith(hashing({"--tags=vm"}), {"Native", "hash", "_start"});
  ExpectAllStartWith(hashing({"--tags=user"}), {"checkout", "_start"});
  ExpectAllStartWith(hashing({"--tags=vm-user"}), {"Native", "hash", "checkout", "_start"});
  ExpectAllStartWith(hashing({"--tags=user-vm"}), {"checkout", "Native", "hash", "_start"});
  EXPECT_EQ(hashing({}).PercentWith("receipt;CallBuiltIn;" + hash), 100);

  const Folded all = Fetch({"--tags=user-vm"});
  EXPECT_GT(100.0 * all.Complete().total() / all.total(), 99) << all.With("[Truncated]");
  EXPECT_EQ(all.With("fib").PercentWith("browse"), 100);
  // Most of this code has moved by the time that its samples are unwound, and no caller may be
  // lost.
  EXPECT_GT(all.With("square").PercentWith("score"), 99) << all.With("square");
  EXPECT_GT(all.With("score").PercentWith("rank"), 99.5) << all.With("score").Without("rank");
  EXPECT_EQ(Fetch({"--user-tag=search"}).total(), all.With("search").total());
  EXPECT_EQ(Fetch({"--vm-tag=Runtime"}).total(), all.With("Runtime").total());
  EXPECT_GT(Fetch({"--task=sweeper"}).PercentWith("GCOldSpace"), 95);
  EXPECT_EQ(Fetch({"--task=sweeper"}).PercentWith("profd::vm::Heap::Sweep*"), 100);

  EXPECT_EQ(all.With("Enter").total(), 0);
  EXPECT_EQ(hashing({"--show-invisible"}).PercentWith("Enter;checkout"), 100);

  const Folded managed = hashing({"--frames=managed", "--tags=none"});
  ExpectAllStartWith(managed, {"checkout", "receipt", "CallBuiltIn", "hash"});
  EXPECT_EQ(managed.EndingIn("hash").total(), managed.total());

  const Folded tiers = Fetch({"--transitions", "--user-tag=browse"});
  EXPECT_GT(tiers.PercentWith("[Unoptimized Code];browse;[Optimized Code];fib"), 50) << tiers;
}

}  // namespace
}  // namespace profd::testing
