#pragma once

#include <gmock/gmock.h>

#include <string>

#include "tests/support/harness.h"

namespace profd::testing {

using ::testing::HasSubstr;
using ::testing::Not;

class ServiceTest : public ProfdTest {
 protected:
  // A process name that no process of another test has.
  static std::string UniqueName(const std::string& stem);
  // Starts a copy of a test program under another name, and waits until it is ready.
  Subprocess& StartAs(const std::string& name, const std::string& program,
                      const Argv& arguments = {});
  static void Finish(Subprocess& program);
  // Waits until the daemon lists it as running.
  void AwaitTarget(pid_t pid);

  // Runs a command that must fail with status 1, and returns its stderr.
  std::string ErrorOf(const Argv& command);
  // What follows `scheme` in the daemon's ready line.
  static std::string AddressOf(const Subprocess& daemon, const std::string& scheme);
};

}  // namespace profd::testing
