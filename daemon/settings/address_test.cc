#include "daemon/settings/address.h"

#include <gtest/gtest.h>

namespace profd {
namespace {

TEST(ListenAddress, IsOnLoopbackUnlessItSaysOtherwise) {
  for (const char* text : {"7070", ":7070", "localhost:7070", "127.0.0.1:7070"}) {
    EXPECT_EQ(ListenAddress::Parse(text)->ToString(), "127.0.0.1:7070") << text;
  }
  EXPECT_TRUE(ListenAddress::Parse("[::1]:1")->is_loopback());
  EXPECT_FALSE(ListenAddress::Parse("[::]:1")->is_loopback());
  EXPECT_FALSE(ListenAddress::Parse("0.0.0.0:1")->is_loopback());
}

TEST(ListenAddress, RefusesTheRest) {
  for (const char* text :
       {"", "127.0.0.1", "example.org:80", ":70000", ":-1", "[::1]", "1.2.3:4"}) {
    EXPECT_FALSE(ListenAddress::Parse(text).ok()) << text;
  }
}

}  // namespace
}  // namespace profd
