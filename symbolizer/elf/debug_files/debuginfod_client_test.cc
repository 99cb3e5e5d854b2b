#include "symbolizer/elf/debug_files/debuginfod_client.h"

#include <gtest/gtest.h>

#include "symbolizer/elf/debug_files/loopback_server.h"
#include "symbolizer/elf/testing.h"
#include "tests/support/scratch.h"
#include "tests/support/subprocess.h"

namespace profd::testing {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;

class DebuginfodTest : public ::testing::Test {
 protected:
  DebuginfodTest() {
    setenv("DEBUGINFOD_URLS", server_.url().c_str(), 1);
    setenv("DEBUGINFOD_CACHE_PATH", scratch_.PathOf("cache").c_str(), 1);
    setenv("no_proxy", "*", 1);
  }
  ~DebuginfodTest() override { unsetenv("DEBUGINFOD_URLS"); }

  void Offer(const std::string& owner, const std::string& fixture) {
    server_.Offer(OpenObject(FixturePath(owner))->build_id(), FixturePath(fixture));
  }
  ObjectNames Open(const std::string& fixture, Duration timeout) {
    return ObjectNames(OpenObject(scratch_.Copy(FixturePath(fixture), "shop")),
                       std::make_shared<DebuginfodClient>(timeout));
  }
  std::string FunctionAt(ObjectNames& names) const {
    const Chain chain = names.FramesAt({address_});
    return chain.empty() ? "" : chain.back().function;
  }

  const Scratch scratch_;
  LoopbackDebuginfod server_;
  const uint64_t address_ = SymbolsOf(FixturePath("gcc_dwarf5")).at("main").start;
};

TEST_F(DebuginfodTest, IsOffUnlessAServerIsNamed) {
  EXPECT_NE(DebuginfodClient::FromEnvironment(), nullptr);
  setenv("DEBUGINFOD_URLS", "", 1);
  EXPECT_EQ(DebuginfodClient::FromEnvironment(), nullptr);
}

TEST_F(DebuginfodTest, TakesOnOnlySoManyFiles) {
  DebuginfodClient client(60s, /*max_files=*/1);
  EXPECT_TRUE(absl::IsNotFound(client.Find("aaaa").status()));
  EXPECT_TRUE(absl::IsResourceExhausted(client.Find("bbbb").status()));
  EXPECT_TRUE(absl::IsNotFound(client.Find("aaaa").status()));
}

TEST_F(DebuginfodTest, DownloadsADebugFileAndItsSupplement) {
  Offer("split_dwz", "split_dwz.debug");
  Offer("dwz.common", "dwz.common");
  ObjectNames names = Open("split_dwz", 60s);
  ObjectNames original(OpenObject(FixturePath("gcc_dwarf5")));
  const std::vector<uint64_t> addresses = AddressesIn(FixturePath("gcc_dwarf5"), 100);
  EXPECT_TRUE(ChainsAt(names, addresses) == ChainsAt(original, addresses));
  EXPECT_TRUE(names.problems().empty());
}

TEST_F(DebuginfodTest, AFileThatNoServerHasIsNoProblemAndIsAskedForOnce) {
  ObjectNames names = Open("split", 60s);
  EXPECT_EQ(FunctionAt(names), "");
  EXPECT_FALSE(names.Refresh());
  EXPECT_TRUE(names.problems().empty());
  EXPECT_EQ(server_.request_count(), 1);
}

TEST_F(DebuginfodTest, AWrongDownloadIsIgnored) {
  Offer("split", "gcc_dwarf4");
  ObjectNames names = Open("split", 60s);
  EXPECT_EQ(FunctionAt(names), "");
  EXPECT_NE(names.problems().at(0).find("does not match"), std::string::npos);
}

TEST_F(DebuginfodTest, ASlowDownloadServesALaterFetch) {
  Offer("split", "split.debug");
  server_.Hold();
  ObjectNames names = Open("split", 20ms);
  EXPECT_EQ(FunctionAt(names), "");
  EXPECT_NE(names.problems().at(0).find("still being downloaded"), std::string::npos);
  server_.Release();
  WaitUntil("the download", [&] { return names.Refresh(); });
  EXPECT_EQ(FunctionAt(names), "main");
  EXPECT_TRUE(names.problems().empty());
}

// Waiting for each file in turn, or for the transfers to end, would outlast the test's time limit.
TEST_F(DebuginfodTest, AServerThatNeverAnswersCostsOneWaitAndDoesNotHoldUpTheEnd) {
  server_.Hold();
  DebuginfodClient client(500ms);
  for (int id = 1000; id < 3000; ++id) {
    ASSERT_TRUE(absl::IsDeadlineExceeded(client.Find(std::to_string(id)).status()));
  }
}

}  // namespace
}  // namespace profd::testing
