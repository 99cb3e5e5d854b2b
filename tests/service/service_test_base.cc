#include "tests/service/service_test_base.h"

#include <algorithm>

namespace profd::testing {

std::string ServiceTest::UniqueName(const std::string& stem) {
  return stem + "_" + std::to_string(getpid());
}

Subprocess& ServiceTest::StartAs(const std::string& name, const std::string& program,
                                 const Argv& arguments) {
  return StartReady(Argv{Install("tests/programs/" + program, name)} + arguments);
}

void ServiceTest::Finish(Subprocess& program) {
  program.Tell();
  EXPECT_EQ(program.Wait().status, 0);
}

void ServiceTest::AwaitTarget(pid_t pid) {
  WaitUntil("the attach", [&] {
    return std::ranges::any_of(Status().targets(), [&](const v1::Target& target) {
      return target.pid() == pid && target.state() == v1::Target::RUNNING;
    });
  });
}

std::string ServiceTest::ErrorOf(const Argv& command) {
  const Outcome outcome = Spawn(command).Wait();
  EXPECT_EQ(outcome.status, 1) << command.back();
  EXPECT_EQ(outcome.out, "");
  return outcome.err;
}

std::string ServiceTest::AddressOf(const Subprocess& daemon, const std::string& scheme) {
  const std::string rest = daemon.Await(scheme + "://");
  return rest.substr(0, rest.find(','));
}

}  // namespace profd::testing
