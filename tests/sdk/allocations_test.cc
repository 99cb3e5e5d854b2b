// Allocation profiles of the example VM, against the totals that it counted itself.

#include <signal.h>

#include <cmath>

#include "tests/sdk/vm_truth.h"
#include "tests/support/harness.h"

namespace profd::testing {
namespace {

class VmAllocations : public BothEventsTest {
 protected:
  Subprocess& StartVm(const Argv& arguments = {}) {
    Subprocess& vm =
        StartReady(Argv{Install("examples/vm/vm"), Install("examples/vm/shop.vm")} + arguments);
    daemon_ = &AttachTo(vm);
    return vm;
  }

  // Leaves the VM waiting to run these rounds, with its classes watched.
  Subprocess& Watch(int rounds, const std::string& interval) {
    Subprocess& vm = StartVm({"--pause", "--truth", log_, "--rounds", std::to_string(rounds)});
    Ctl({"set", "--class-alloc=on", "--alloc-interval", interval});
    return vm;
  }

  static void RunToItsEnd(const Subprocess& vm) {
    vm.Tell();
    vm.Await("done");
  }

  v1::Profile FetchClasses() {
    v1::FetchRequest request;
    request.set_kind(v1::KIND_CLASS_ALLOC);
    return FetchMessage(request);
  }

  // Each may be off by this many standard deviations of sampling at `interval`.
  void ExpectTotals(const v1::Profile& profile, double interval, double deviations) {
    std::map<std::string, std::pair<double, double>> sums;
    const v1::Samples& samples = profile.samples();
    for (int i = 0; i < samples.context_size(); ++i) {
      auto& [bytes, objects] = sums[profile.contexts(samples.context(i)).class_name()];
      bytes += samples.bytes(i);
      objects += samples.objects(i);
    }
    const VmTruth truth(log_);
    ASSERT_EQ(truth.classes().size(), 3);
    for (const auto& [name, total] : truth.classes()) {
      const double error = deviations * std::sqrt(interval / total.bytes);
      EXPECT_NEAR(sums[name].first, total.bytes, error * total.bytes) << name;
      EXPECT_NEAR(sums[name].second, total.objects, error * total.objects) << name;
    }
    EXPECT_EQ(sums.size(), 3);
  }

  std::string log_ = scratch_.PathOf("truth");
  Subprocess* daemon_ = nullptr;
};
WITH_BOTH_EVENTS(VmAllocations);

using VmAllocationsPerThreadTest = VmAllocations;
WITH_EVENTS(VmAllocationsPerThreadTest, "PerThread");

TEST_P(VmAllocations, AreExactAtAnIntervalOfOneWithStacksAndTags) {
  constexpr int kRounds = 40;
  RunToItsEnd(Watch(kRounds, "1"));
  const v1::Profile profile = FetchClasses();
  ExpectTotals(profile, 1, 0);
  EXPECT_EQ(profile.header().allocations().dropped(), 0);

  const Folded pairs = Fetch({"--kind=class-alloc", "--class=Pair", "--tags=user-vm"});
  EXPECT_EQ(pairs.total(), kRounds * 500 * 24);
  EXPECT_EQ(pairs.PercentWith("checkout;Runtime;list"), 100) << pairs;
  EXPECT_EQ(pairs.Complete().total(), pairs.total()) << pairs;
  EXPECT_EQ(pairs.PercentWith("cart;CallBuiltIn;profd::vm::Isolate::NewList*"), 100) << pairs;
  EXPECT_EQ(pairs.EndingIn("profd::vm::Heap::Allocate*").total(), pairs.total()) << pairs;
  EXPECT_EQ(Fetch({"--kind=class-alloc", "--vm-tag=box"}).total(), kRounds * 16);

  const Outcome typo = RunToEnd(Profctl({"fetch", "--kind=class-alloc", "--class=Pear"}));
  EXPECT_EQ(typo.status, 1);
  EXPECT_NE(typo.err.find("Pair"), std::string::npos) << typo.err;
}

TEST_P(VmAllocationsPerThreadTest, AreWithinSamplingErrorAtALongerInterval) {
  RunToItsEnd(Watch(2000, "1K"));
  const v1::Profile profile = FetchClasses();
  ExpectTotals(profile, 1024, 6);
  EXPECT_LT(profile.header().sample_count(), 30'000);
}

TEST_P(VmAllocationsPerThreadTest, StayExactWhenSamplesAreDropped) {
  const Subprocess& vm = Watch(300, "1");
  daemon_->Signal(SIGSTOP);
  RunToItsEnd(vm);
  daemon_->Signal(SIGCONT);
  const v1::Profile profile = FetchClasses();
  EXPECT_GT(profile.header().allocations().dropped(), 0);
  ExpectTotals(profile, 1, 0);
  const Folded tags = Fetch({"--kind=class-alloc", "--tags=user"});
  EXPECT_EQ(tags.Without("checkout").PercentWith("[Unknown Tag]"), 100) << tags;
}

TEST_P(VmAllocationsPerThreadTest, AreWatchedOnlyWhileAskedFor) {
  StartVm();
  const Argv stored = {"--kind=class-alloc", "--last=1h"};
  Ctl({"set", "--alloc-interval=4K"});
  WaitUntil("a fetch with samples",
            [&] { return Fetch({"--kind=class-alloc", "--duration=100ms"}).total() > 0; });
  const auto expect_off = [&] {
    EXPECT_FALSE(Status().settings().class_alloc());
    const uint64_t bytes = Fetch(stored).total();
    AwaitSamples(Status().samples_taken() + 50);
    EXPECT_EQ(Fetch(stored).total(), bytes);
  };
  expect_off();

  const uint64_t before = Fetch(stored).total();
  Ctl({"set", "--class-alloc=on"});
  EXPECT_TRUE(Status().settings().class_alloc());
  WaitUntil("more samples", [&] { return Fetch(stored).total() > before; });
  Ctl({"set", "--class-alloc=off"});
  expect_off();
}

TEST_P(VmAllocations, NativeAllocationsHaveItsFramesAndTags) {
  StartVm();
  Ctl({"set", "--native-alloc=on", "--alloc-interval=16K"});
  const auto in_lists = [&] {
    return Fetch({"--kind=native-alloc", "--alloc=total", "--tags=user-vm"})
        .With("profd::vm::Isolate::NewList*")
        .With("profd::vm::Heap::Allocate*")
        .Without("profd::vm::Heap::Mark*");
  };
  WaitUntil("samples", [&] { return in_lists().total() > 4'000'000; });
  const Folded lists = in_lists();
  EXPECT_EQ(lists.PercentWith("checkout;Runtime;list"), 100) << lists;
  EXPECT_EQ(lists.PercentWith("cart;CallBuiltIn"), 100) << lists;
}

}  // namespace
}  // namespace profd::testing
