#include "base/text.h"

#include <gtest/gtest.h>

namespace profd {
namespace {

TEST(Text, ValidUtf8IsKept) { EXPECT_EQ(ValidUtf8("a\né漢😀"), "a\né漢😀"); }

TEST(Text, EachInvalidByteIsReplaced) {
  EXPECT_EQ(ValidUtf8("a\xff"), "a\uFFFD");
  EXPECT_EQ(ValidUtf8("\xe6\xbc"), "\uFFFD\uFFFD") << "cut short";
  EXPECT_EQ(ValidUtf8("\xc0\x80"), "\uFFFD\uFFFD") << "overlong";
  EXPECT_EQ(ValidUtf8("\xed\xa0\x80"), "\uFFFD\uFFFD\uFFFD") << "a surrogate";
  EXPECT_EQ(ValidUtf8("\xf4\x90\x80\x80"), "\uFFFD\uFFFD\uFFFD\uFFFD") << "past U+10FFFF";
}

TEST(Text, PrintableTextCannotSteerATerminal) {
  EXPECT_EQ(Printable("a\x1b[2J\n\x7f\u009b\u2028é"), "a_[2J____é");
}

}  // namespace
}  // namespace profd
