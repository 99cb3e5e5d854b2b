#include "symbolizer/elf/dwarf/reader/line_header.h"

#include <gtest/gtest.h>

namespace profd {
namespace {

std::string PathOf(std::string_view root, std::string_view inner, std::string_view name) {
  return LineHeader{.directories = {{root}, {inner}}, .files = {{name, 1}}}.PathOf(0);
}

TEST(LineHeader, GivesAFileOneSpelling) {
  EXPECT_EQ(PathOf("/a", "b", "c.h"), "/a/b/c.h");
  EXPECT_EQ(PathOf("/a", "b/", "../c/./d//e.h"), "/a/c/d/e.h");
  EXPECT_EQ(PathOf("/a", "", "/b/c.h"), "/b/c.h");
  EXPECT_EQ(PathOf("/a", "/b", "c.h"), "/b/c.h");
  EXPECT_EQ(PathOf("/a", "", "../../b"), "/b");
  EXPECT_EQ(PathOf("/", "", "b"), "/b");
  EXPECT_EQ(PathOf("./malloc", "", "../../x.c"), "../x.c");
  EXPECT_EQ(PathOf("", "", "x.c"), "x.c");
}

}  // namespace
}  // namespace profd
