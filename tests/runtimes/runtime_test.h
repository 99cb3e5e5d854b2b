#pragma once

#include <gmock/gmock.h>

#include "tests/support/harness.h"

namespace profd::testing {

class RuntimeTest : public BothEventsTest {
 protected:
  // Starts a command that says "ready", attaches, and lets it go.
  Subprocess& Profile(const Argv& command, const Argv& daemon_arguments = {});
  // Returns the next `count` samples.
  Folded FetchFresh(uint64_t count, const Argv& arguments = {});
  // Waits until the profile has a stack with this chain.
  void AwaitChain(const std::string& chain, const Argv& arguments = {});
  // All that `status` advises on the first target.
  std::string Advice();
  // The output of a successful `profctl`, with each run of white space as one space.
  std::string Prose(const Argv& arguments);
};

// The folder that tools/install-runtimes has filled. Empty if it has not.
std::string TestRuntimes();

#define REQUIRE_TEST_RUNTIMES() \
  SKIP_UNLESS(!TestRuntimes().empty(), "needs Dart and Python 3.13: install micromamba or conda")

// Of the samples in any function of `chain`, the part that is complete, and holds in order the
// `context` and then the chain down to that function. A frame with a final '*' is a prefix.
double PercentWhole(const Folded& profile, const Folded::Frames& context,
                    const Folded::Frames& chain);

// Null if the profile has none of this name.
const v1::Function* FunctionNamed(const v1::Profile& profile, const std::string& name);

}  // namespace profd::testing
