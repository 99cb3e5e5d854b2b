#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "proto/service.pb.h"
#include "tests/support/folded.h"
#include "tests/support/privilege.h"
#include "tests/support/scratch.h"
#include "tests/support/subprocess.h"

namespace profd::testing {

// Runs the built programs, on a private socket. Paths of test data are relative to the repository.
// Its helpers throw when a step fails, which ends the test with that program's error.
class ProfdTest : public ::testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  // From here on, everything runs without privilege: as nobody, if this is root.
  void DropPrivilege();

  // Copies a file into the scratch directory, where any user can reach it. Returns the copy's path.
  std::string Install(const std::string& path, const std::string& name = "");

  // It lasts until the end of the test.
  Subprocess& Spawn(const Argv& argv);
  // The same, and waits for it to print `greeting`.
  Subprocess& StartReady(const Argv& argv, const std::string& greeting = "ready");
  // Installs and starts one of tests/programs, and waits for it to say "ready". It then waits for
  // Tell.
  Subprocess& StartProgram(const std::string& name, const Argv& arguments = {});

  // The commands, with this test's socket and kind of event.
  Argv Profd(const Argv& arguments);
  Argv Profctl(const Argv& arguments);

  // Starts profd, and waits until it is ready.
  Subprocess& StartDaemon(const Argv& arguments = {});
  Subprocess& AttachTo(const Subprocess& target, const Argv& arguments = {});
  // Starts a program, attaches, lets it go, and waits for it to succeed. Returns the program.
  Subprocess& RunAttached(const std::string& name, const Argv& arguments = {},
                          const Argv& daemon_arguments = {});

  // Runs profctl, which must succeed, and returns its stdout.
  std::string Ctl(const Argv& arguments);
  Folded Fetch(const Argv& arguments = {});
  // Through gRPC, with a client's default limits.
  v1::Profile FetchMessage(const v1::FetchRequest& request = {});
  // From `profctl status --json`.
  v1::GetStatusResponse Status();
  // Waits until the daemon has taken this many samples in all.
  void AwaitSamples(uint64_t count);

  Scratch scratch_;
  std::string socket_ = scratch_.PathOf("profd.sock");
  // For everything that the helpers above start.
  SpawnOptions spawn_options_;
  // The values of --events and --sampler.
  std::string events_ = "auto";
  std::string sampler_ = "perf";

 private:
  std::string Tool(const std::string& path);

  std::vector<std::unique_ptr<Subprocess>> processes_;
};

// For TEST_P. Per-CPU events run as root, and per-thread events without privilege.
class BothEventsTest : public ProfdTest, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override;
  bool per_cpu() const { return GetParam() == "PerCpu"; }
};

#define WITH_EVENTS(suite, ...)                                     \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::Values(__VA_ARGS__), \
                           [](const auto& test) { return test.param; })

// For a test whose subject depends on the kind of event, or on privilege.
#define WITH_BOTH_EVENTS(suite) WITH_EVENTS(suite, "PerCpu", "PerThread")

}  // namespace profd::testing
