#include "profile/store/assemble.h"

#include <gtest/gtest.h>

#include "profile/store/sample_store.h"

namespace profd {
namespace {

// Names the 16 bytes around an address. Those from 0x100 change owner at time 50, and those from
// 0x1000 have no name. Process 9 is not wanted.
class FakeResolver final : public FrameResolver {
 public:
  explicit FakeResolver(ProfileBuilder& builder) : builder_(builder) { builder.AddProcess({}); }

  std::optional<uint32_t> ResolveProcess(ProcessKey process) override {
    return process == ProcessKey{9} ? std::nullopt : std::optional(0);
  }

  ResolvedFrame ResolveFrame(ProcessKey, StoredFrame frame, MonoTime time) override {
    const VirtualAddress address = frame.bits();
    ++calls;
    v1::Code code;
    code.set_process(0);
    if (address >= 0x1000) {
      code.set_end(0x2000);
      return {builder_.InternUnnamedLocation(address, code, ""), "Native"};
    }
    const bool will_change = address == 0x100 && time < FromNanos(50);
    code.set_start(address);
    code.set_end(address + 16);
    code.set_name(address != 0x100 ? "fixed" : will_change ? "old" : "new");
    v1::Location location;
    location.set_code(builder_.InternCode(code, 0));
    return {builder_.InternLocation(location), address == 0x100 ? "Managed" : "Native",
            will_change ? FromNanos(50) : MonoTime::max()};
  }

  int calls = 0;

 private:
  ProfileBuilder& builder_;
};

class AssembleTest : public ::testing::Test {
 protected:
  void Add(uint64_t time, const std::vector<StoredFrame>& frames,
           const SampleContext& context = {}) {
    store_.Add({context, FromNanos(time), frames, WalkEnd::kComplete});
  }

  // Each sample's VM tag, and its regions from the leaf.
  std::vector<std::string> Assembled(TimeRange window = {}) {
    Assemble(store_.TakeSnapshot(window), window, resolver_, builder_);
    const v1::Profile profile = std::move(builder_).Finish();
    std::vector<std::string> lines;
    for (int i = 0; i < profile.samples().stack_size(); ++i) {
      std::string line = profile.contexts(profile.samples().context(i)).vm_tag();
      const v1::Stacks& stacks = profile.stacks();
      for (uint32_t stack = profile.samples().stack(i); stack != 0;
           stack = stacks.callers(stack - 1)) {
        line += " " + profile.codes(profile.locations(stacks.location(stack - 1)).code()).name();
      }
      lines.push_back(line);
    }
    return lines;
  }

  SampleStore store_{1 << 20};
  ProfileBuilder builder_;
  FakeResolver resolver_{builder_};
};

TEST_F(AssembleTest, OneStoredStackIsNamedByEachSamplesTime) {
  for (const uint64_t time : {10, 49, 50, 60}) Add(time, {0x200, 0x100, 0x300});
  EXPECT_EQ(Assembled(),
            (std::vector<std::string>{"Native fixed old fixed", "Native fixed old fixed",
                                      "Native fixed new fixed", "Native fixed new fixed"}));
  EXPECT_EQ(resolver_.calls, 4);
}

TEST_F(AssembleTest, TheLeafGivesTheTagUnlessTheSampleHasOne) {
  Add(1, {0x100});
  Add(2, {0x200});
  Add(3, {0x100}, {.vm_tag = "Kernel"});
  EXPECT_EQ(Assembled(), (std::vector<std::string>{"Managed old", "Native fixed", "Kernel old"}));
}

TEST_F(AssembleTest, OnlyWantedSamplesInTheWindowAreTaken) {
  Add(1, {0x100});
  Add(2, {0x200});
  Add(3, {0x100}, {.process = ProcessKey{9}});
  Add(4, {0x100});
  EXPECT_EQ(Assembled({FromNanos(2), FromNanos(4)}), std::vector<std::string>{"Native fixed"});
}

TEST_F(AssembleTest, ASpanIsCutToTheWindowAndTimedByItsStart) {
  const auto add = [&](uint64_t seen, uint64_t from, uint64_t until) {
    store_.Add({.context = {},
                .time = FromNanos(seen),
                .frames = std::vector<StoredFrame>{0x200},
                .span = TimeRange{FromNanos(from), FromNanos(until)}});
  };
  add(5000, 4000, 6000);
  add(8000, 1000, 9000);
  const TimeRange window{FromNanos(2000), FromNanos(7000)};
  Assemble(store_.TakeSnapshot(window), window, resolver_, builder_);
  const v1::Samples samples = std::move(builder_).Finish().samples();
  ASSERT_EQ(samples.time_ns_size(), 2);
  EXPECT_EQ(std::pair(samples.time_ns(0), samples.duration_ns(0)), std::pair(2000UL, 5000UL));
  EXPECT_EQ(std::pair(samples.time_ns(1), samples.duration_ns(1)), std::pair(4000UL, 2000UL));
}

TEST_F(AssembleTest, UnnamedMemoryDoesNotOverlapNamedRegions) {
  Add(1, {0x1234, 0x1800, 0x200});
  EXPECT_EQ(Assembled(), std::vector<std::string>{
                             "Native [Collected] [210, 2000) [Collected] [210, 2000) fixed"});
}

}  // namespace
}  // namespace profd
