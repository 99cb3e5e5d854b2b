// The walk and the reading of its record, on scripted memory.

#include <absl/strings/str_cat.h>
#include <gtest/gtest.h>

#include "runtimes/python/testing/fake_python.h"

namespace profd::python {
namespace {

class ChainTest : public ::testing::TestWithParam<int> {
 protected:
  // main calls middle, which calls leaf through C.
  void SetUp() override {
    const bool has_cframes = python_.layout.has_cframes != 0;
    main_ = python_.AddFrame(python_.AddCode("main", 10), 0, /*is_entry=*/true, 1);
    middle_ = python_.AddFrame(python_.AddCode("middle", 20), main_, /*is_entry=*/false, 2);
    leaf_code_ = python_.AddCode("leaf", 30);
    leaf_ = python_.AddFrame(leaf_code_, middle_, /*is_entry=*/true);
    inner_ = python_.AddCframe(leaf_, python_.AddCframe(middle_, python_.AddCframe(0, 0)));
    python_.AddThread(FakePython::kTid, has_cframes ? inner_ : leaf_);
    python_.AddThread(FakePython::kTid + 1, 0);
  }

  // Each sound activation ends with '|', and any other is "?".
  std::string Read(const std::vector<uint8_t>& record) {
    Chain chain;
    if (!reader_.Read(record, python_, chain)) return "foreign";
    std::string text;
    size_t at = 0;
    for (const Chain::Activation& activation : chain.activations) {
      for (; at < activation.end; ++at) {
        const SourceFrame frame = functions_->Describe(chain.frames[at]).frames.at(0);
        if (activation.is_sound) absl::StrAppend(&text, frame.function, ":", frame.line, " ");
      }
      text += activation.is_sound ? "| " : "? ";
    }
    return text + (chain.end == kPythonAtRoot    ? "root"
                   : chain.end == kPythonAtLimit ? "limit"
                                                 : "broken");
  }
  std::string Read() { return Read(python_.Walk()); }
  std::string Outer() const {
    return GetParam() < 11 ? "middle:22 | main:11 | root" : "middle:22 main:11 | root";
  }

  FakePython python_{GetParam()};
  const std::shared_ptr<Functions> functions_ = std::make_shared<Functions>();
  ChainReader reader_{python_.build, FakePython::kStart, FakePython::kCodeType, functions_};
  VirtualAddress main_ = 0, middle_ = 0, leaf_ = 0, leaf_code_ = 0, inner_ = 0;
};
INSTANTIATE_TEST_SUITE_P(, ChainTest, ::testing::Values(9, 10, 11, 12));

TEST_P(ChainTest, HasItsActivationsAndLines) { EXPECT_EQ(Read(), "leaf:30 | " + Outer()); }

TEST_P(ChainTest, AStateThatRunsNothingIsPassedOver) {
  python_.AddThread(FakePython::kTid, GetParam() < 11 ? 0 : python_.AddCframe(0, 0));
  EXPECT_EQ(Read(), "leaf:30 | " + Outer());
}

TEST_P(ChainTest, CodeAtAReusedAddressGetsNoOtherName) {
  Read();
  python_.Rename(leaf_code_, "twig");
  const std::vector<uint8_t> record = python_.Walk();
  python_.Rename(leaf_code_, "root");
  EXPECT_EQ(Read(record), "[Unknown Python Function]:0 | " + Outer());
  EXPECT_EQ(Read(), "root:30 | " + Outer());
}

TEST_P(ChainTest, CodeThatCouldNotBeReadIsTriedAgain) {
  const std::vector<uint8_t> record = python_.Walk();
  const std::string memory = std::exchange(python_.memory, "");
  Read(record);
  python_.memory = memory;
  EXPECT_TRUE(reader_.Forget(FromNanos(2'000'000'000)));
  EXPECT_EQ(Read(record), "leaf:30 | " + Outer());
  EXPECT_FALSE(reader_.Forget(FromNanos(4'000'000'000)));
}

TEST_P(ChainTest, AFrameOfNoCodeObjectIsNotSound) {
  python_.Write(leaf_code_ + 8, FakePython::kStart);
  EXPECT_EQ(Read(), "? " + Outer());
}

TEST_P(ChainTest, AFailedReadIsNotTheRoot) {
  python_.Write(middle_ + python_.layout.frame_previous, 8);
  EXPECT_EQ(Read(), GetParam() < 11 ? "leaf:30 | middle:22 | broken" : "leaf:30 | ? root");
}

TEST_P(ChainTest, ACycleEndsAtTheLimit) {
  python_.Write(middle_ + python_.layout.frame_previous, middle_);
  EXPECT_TRUE(Read().ends_with("middle:22 | limit")) << Read();
  python_.probe.depth = 8192;
  EXPECT_TRUE(Read().ends_with("middle:22 | limit"));
}

TEST_P(ChainTest, ACycleOfThreadsEnds) {
  const VirtualAddress thread = python_.AddThread(1, 0);
  python_.Write(thread + python_.layout.thread_next, thread);
  EXPECT_EQ(Read(), "foreign");
}

TEST_P(ChainTest, ARecordOfAnotherProgramOrCutShortIsRefused) {
  std::vector<uint8_t> record = python_.Walk();
  record[record.size() - sizeof(PythonItem)] ^= 8;
  EXPECT_EQ(Read(record), "foreign");
  record.resize(record.size() - 1);
  EXPECT_EQ(Read(record), "foreign");
}

using CframeTest = ChainTest;
INSTANTIATE_TEST_SUITE_P(, CframeTest, ::testing::Values(11, 12));

TEST_P(CframeTest, OneThatIsYetToBeFilledSpoilsOnlyItsOwnActivation) {
  const VirtualAddress returned = python_.AddFrame(leaf_code_, main_, /*is_entry=*/true);
  python_.Write(inner_ + python_.layout.cframe_frame, returned);
  EXPECT_EQ(Read(), "? " + Outer());
}

}  // namespace
}  // namespace profd::python
