#include "tests/support/subprocess.h"

#include <gtest/gtest.h>
#include <sys/ptrace.h>

#include <csignal>

namespace profd::testing {
namespace {

TEST(Subprocess, AChildInAPtraceStopHasNotExited) {
  Subprocess child({"sh", "-c", "echo ready; read go; exit 7"});
  child.Await("ready");
  ASSERT_EQ(ptrace(PTRACE_SEIZE, child.pid(), nullptr, nullptr), 0);
  ASSERT_EQ(ptrace(PTRACE_INTERRUPT, child.pid(), nullptr, nullptr), 0);
  WaitUntil("its stop", [&] {
    siginfo_t info{};
    return ptrace(PTRACE_GETSIGINFO, child.pid(), nullptr, &info) == 0;
  });
  EXPECT_TRUE(child.running());
  ASSERT_EQ(ptrace(PTRACE_DETACH, child.pid(), nullptr, nullptr), 0);
  child.Tell();
  EXPECT_EQ(child.Wait().status, 7);
}

}  // namespace
}  // namespace profd::testing
