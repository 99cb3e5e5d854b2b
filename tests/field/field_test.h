#pragma once

#include <gmock/gmock.h>

#include <string>

#include "tests/support/harness.h"

namespace profd::testing {

inline const std::string kToMain = "_start;__libc_start_main*;*;main";

// Plays one scene after another to one daemon.
class FieldTest : public BothEventsTest {
 protected:
  // Each scene runs for 60 ms or more, and so is good for 240 samples.
  static constexpr uint64_t kEnough = 100;

  void SetUp() override {
    BothEventsTest::SetUp();
    if (!IsSkipped()) daemon_ = &StartDaemon({"--period=250us", "--no-kernel-frames"});
  }

  std::string Program(const std::string& name) { return Install("tests/field/" + name); }

  // Drops the samples so far, attaches once it is ready, and lets it go.
  Subprocess& Start(const Argv& command) {
    Subprocess& program = StartReady(command);
    Ctl({"clear"});
    Ctl({"attach", PidOf(program)});
    program.Tell();
    return program;
  }

  Folded Stacks(const Argv& filters = {}) { return Fetch(Argv{"--tags=none"} + filters); }

  Folded ProfileToEnd(const Argv& command) {
    EXPECT_EQ(Start(command).Wait().status, 0);
    return Stacks();
  }

  // For a program that says when it has finished, and then waits.
  Folded ProfileWhileAlive(const Argv& command) {
    Subprocess& program = Start(command);
    program.Await("finished");
    Folded profile = Stacks();
    program.Tell();
    program.Wait();
    return profile;
  }

  // Enough samples lie in the last frame of `chain`, and every one is complete and holds it all.
  static void ExpectWhole(const Folded& profile, const std::string& chain) {
    const Folded in_leaf = profile.With(chain.substr(chain.rfind(';') + 1));
    EXPECT_GE(in_leaf.total(), kEnough) << profile;
    EXPECT_EQ(in_leaf.Complete().With(chain).total(), in_leaf.total()) << in_leaf;
  }

  const Subprocess* daemon_ = nullptr;
};

}  // namespace profd::testing
