#include "runtimes/python/interleaver.h"

#include <gtest/gtest.h>

#include <cctype>

namespace profd::python {
namespace {

// A C stack is a letter for each frame, the leaf first: L for the interpreter's loop, C for that
// loop's cold part, S for the place that calls it, I for the rest of the interpreter, G for
// generated code, and any other for a library. Frame n has the stack from 100 n. In a result,
// plumbing is in lower case, and Python frames are digits.
constexpr VirtualAddress kBase = 0x10000;

VirtualAddress AddressOf(char letter) {
  const size_t inside = std::string_view("LCSI").find(letter);
  return kBase + (inside != std::string_view::npos ? 256 * inside : 0x1000) + letter;
}

VirtualAddress In(int frame) { return 100 * frame + 50; }

class InterleaverTest : public ::testing::Test {
 protected:
  std::string Merge(std::string_view native, std::vector<Chain::Activation> activations,
                    PythonEnd chain_end = kPythonAtRoot, WalkEnd end = WalkEnd::kComplete) {
    Chain chain{.activations = std::move(activations), .end = chain_end};
    while (!chain.activations.empty() && chain.frames.size() < chain.activations.back().end) {
      chain.frames.push_back(StoredFrame::Managed(chain.frames.size() + 1, 0));
    }
    std::vector<VirtualAddress> frames;
    std::vector<VirtualAddress> stack_pointers;
    for (const char letter : native) {
      stack_pointers.push_back(100 * frames.size());
      frames.push_back(AddressOf(letter));
    }
    interleaver_.Merge(chain, {.frames = frames, .stack_pointers = stack_pointers, .end = end},
                       [](VirtualAddress address) { return address == AddressOf('G'); });
    std::string text;
    for (const StoredFrame frame : frames) {
      const auto letter = static_cast<char>(frame.bits());
      text += frame.kind() == StoredFrame::Kind::kManaged ? static_cast<char>('0' + frame.id())
              : frame.is_plumbing()                       ? static_cast<char>(std::tolower(letter))
                                                          : letter;
    }
    return end == WalkEnd::kComplete ? text : text + "...";
  }

  static Interleaver Make(bool has_anchors) {
    return {{kBase, kBase + 0x1000}, {kBase, kBase + 256}, has_anchors};
  }

  Interleaver interleaver_ = Make(true);
};

TEST_F(InterleaverTest, FramesGoWhereTheirAnchorsLie) {
  EXPECT_EQ(Merge("XILSYICSZ", {{2, In(2)}, {3, In(6)}}), "Xil12sYic3sZ");
}

TEST_F(InterleaverTest, ALeafMayHaveNoFrameYetOrUnsoundOnes) {
  EXPECT_EQ(Merge("LSLSZ", {{1, In(2)}}), "lsl1sZ");
  EXPECT_EQ(Merge("LSLSZ", {{1, In(0), false}, {2, In(2)}}), "lsl2sZ");
}

TEST_F(InterleaverTest, AnActivationMayHaveLeftItsLastFrame) {
  EXPECT_EQ(Merge("ILSLSZ", {{0, In(1)}, {1, In(3)}, {1, In(99)}}), "ilsl1sZ");
}

TEST_F(InterleaverTest, TheStackIsCutWhereTheTwoDisagree) {
  EXPECT_EQ(Merge("LSLSLSZ", {{1, In(0)}, {2, In(4)}}), "l1...");
  EXPECT_EQ(Merge("LSLSZ", {{1, In(0)}, {2, In(2), false}}), "l1...");
  EXPECT_EQ(Merge("LSLSZ", {{1, In(0)}}), "l1...");
  EXPECT_EQ(Merge("LSZ", {{1, In(0)}, {2, In(9)}}), "l1...");
  EXPECT_EQ(Merge("LSZ", {{1, In(0)}}, kPythonBroken), "l1...");
  EXPECT_EQ(Merge("XLSZ", {}), "XL...");
}

TEST_F(InterleaverTest, WithoutAReadingEvenALeafIsCut) {
  EXPECT_EQ(Merge("LSZ", {}, kPythonBroken), "L...");
  EXPECT_EQ(Merge("LSZ", {}), "LSZ");
}

TEST_F(InterleaverTest, AStackThatRunsNoPythonIsLeftAlone) {
  EXPECT_EQ(Merge("XIZ", {}), "XIZ");
  EXPECT_EQ(Merge("XIZ", {}, kPythonBroken), "XIZ");
}

TEST_F(InterleaverTest, PythonFramesGoOnBeyondACStackThatIsCutShort) {
  EXPECT_EQ(Merge("XY", {{1, In(5)}, {2, In(9)}}, kPythonAtRoot, WalkEnd::kNoRule), "XY12...");
}

TEST_F(InterleaverTest, AChainAtItsLimitEndsTheStack) {
  EXPECT_EQ(Merge("XLSZ", {{3}}, kPythonAtLimit), "Xl123...");
}

TEST_F(InterleaverTest, ATrampolineIsNotASecondFrame) {
  EXPECT_EQ(Merge("LGSZ", {{1, In(0)}}), "l1sZ");
  EXPECT_EQ(Merge("GILSZ", {{1, In(2)}}), "Gil1sZ");
}

TEST_F(InterleaverTest, WithoutAnchorsFramesArePairedFromTheRoot) {
  interleaver_ = Make(false);
  EXPECT_EQ(Merge("LSXCSLSZ", {{1}, {2}, {3}}), "l1sXc2sl3sZ");
  EXPECT_EQ(Merge("LSXCSLSZ", {{1}, {2}}), "lsXc1sl2sZ");
  EXPECT_EQ(Merge("ILSXLSZ", {{1}}), "il1...");
}

}  // namespace
}  // namespace profd::python
