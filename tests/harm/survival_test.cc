// Whatever a process does to its stacks, its limits or its sandbox, tracking does not kill or stall
// it.

#include <thread>

#include "tests/harm/harm_fixture.h"

namespace profd::testing {
namespace {

std::string NameOf(const ::testing::TestParamInfo<const char*>& test) {
  std::string name = test.param;
  std::ranges::replace_if(name, [](char each) { return std::isalnum(each) == 0; }, '_');
  return name;
}

using StacksTest = HarmFixtureWith<const char*>;

TEST_P(StacksTest, AreSampledWithoutAFault) {
  HeapTarget& target = StartAwkward({GetParam()});
  AttachTo(target, {"--alloc-interval=16K"});
  TurnOn(target);
  const uint64_t before = HeapOf(target).samples();
  WaitUntil("samples on those stacks", [&] {
    target.Run("check");
    return HeapOf(target).samples() > before + 200;
  });
  TurnOff();
  target.Run("check");
}

INSTANTIATE_TEST_SUITE_P(, StacksTest,
                         ::testing::Values("thread coroutines", "main coroutines",
                                           "thread tiny-stack", "main tiny-stack",
                                           "thread signal-stack", "main signal-stack"),
                         NameOf);

class RestrictionTest : public HarmFixtureWith<const char*> {
 protected:
  void SetUp() override {
    HarmFixture::SetUp();
    if (GetParam() == std::string("locked-memory")) REQUIRE_ROOT();
  }

  const std::string restrict_ = std::string("restrict ") + GetParam();
};

TEST_P(RestrictionTest, BeforeTheAttachIsTrackedOrRefusedUntouched) {
  HeapTarget& target = StartAwkward({"reserve", restrict_});
  AttachTo(target, {"--native-alloc"});
  const bool forbids_agent =
      restrict_ != "restrict instructions" && restrict_ != "restrict locked-memory";
  const std::string refusal = AllocateUntilSampled(target);
  if (refusal.empty()) return ExpectExactCount(target);
  EXPECT_TRUE(forbids_agent) << refusal;
  EXPECT_NE(refusal.find(". "), std::string::npos) << "no alternative in: " << refusal;
  EXPECT_FALSE(IsHooked(target.pid()));
  EXPECT_FALSE(HasAgent(target.pid()));
  target.Run("pile");
}

// The target does not allocate between the attach and the restriction.
TEST_P(RestrictionTest, AfterTheAttachIsTracked) {
  HeapTarget& target = StartAwkward({"reserve"});
  AttachTo(target, {"--native-alloc"});
  WaitUntil("the hooks", [&] { return IsHooked(target.pid()); });
  target.Run(restrict_);
  ASSERT_EQ(AllocateUntilSampled(target), "");
  ExpectExactCount(target);
  TurnOff();
  EXPECT_FALSE(IsHooked(target.pid()));
  target.Run("pile");
}

INSTANTIATE_TEST_SUITE_P(, RestrictionTest,
                         ::testing::Values("file-size", "descriptors", "address-space", "filter",
                                           "trapping-filter", "strict-mode", "instructions",
                                           "locked-memory"),
                         NameOf);

using WaitTest = HarmFixture;

// The only thread is in the second half of a wait of 3 s, and exits if that ends late.
TEST_F(WaitTest, ATimeoutIsNeitherCutShortNorStartedOver) {
  StartDaemon();
  HeapTarget& target = StartAwkward({"main long-epoll"});
  Ctl({"attach", PidOf(target)});
  std::this_thread::sleep_for(std::chrono::milliseconds(1600));
  Ctl({"set", "--native-alloc=on"});
  target.Await("waited");
  WaitUntil("the hooks", [&] { return IsHooked(target.pid()); });
  EXPECT_EQ(target.out().find("disturbed"), std::string::npos) << target.out();
}

}  // namespace
}  // namespace profd::testing
