#include "symbolizer/elf/parsing/lexical_path.h"

#include <gtest/gtest.h>

namespace profd {
namespace {

TEST(JoinLexicallyTest, GivesOneSpelling) {
  EXPECT_EQ(JoinLexically("/a/b/", "../c/./d//e.h"), "/a/c/d/e.h");
  EXPECT_EQ(JoinLexically("/a", "/b/c.h"), "/b/c.h");
  EXPECT_EQ(JoinLexically("/a", "../../b"), "/b");
  EXPECT_EQ(JoinLexically("./malloc", "../../x.c"), "../x.c");
  EXPECT_EQ(JoinLexically("/a", ".."), "/");
  EXPECT_EQ(JoinLexically("", "x.c"), "x.c");
}

}  // namespace
}  // namespace profd
