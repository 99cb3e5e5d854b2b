#pragma once

#include <string>

#include "tests/support/harness.h"

namespace profd::testing {

// For TEST_P. Per-CPU events run as root, and the other two without privilege.
class EverySamplerTest : public ProfdTest, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    ProfdTest::SetUp();
    if (privileged()) {
      events_ = "per-cpu";
      REQUIRE_ROOT();
      return;
    }
    events_ = "per-thread";
    if (GetParam() == "Ptrace") sampler_ = "ptrace";
    DropPrivilege();
  }

  bool privileged() const { return GetParam() == "PerCpu"; }
};

#define WITH_EVERY_SAMPLER(suite)                                                       \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::Values("PerCpu", "PerThread", "Ptrace"), \
                           [](const auto& test) { return test.param; })

// "f;f;f;", as a part of a chain.
inline std::string Repeated(const std::string& frame, int count) {
  std::string chain;
  for (int i = 0; i < count; ++i) chain += frame + ";";
  return chain;
}

}  // namespace profd::testing
