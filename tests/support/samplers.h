#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <array>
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

// For SpawnOptions::prepare. The call then fails with EPERM, as in a container.
inline void DenySystemCall(uint32_t number) {
  std::array<sock_filter, 4> filter = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{filter.size(), filter.data()};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

// "f;f;f;", as a part of a chain.
inline std::string Repeated(const std::string& frame, int count) {
  std::string chain;
  for (int i = 0; i < count; ++i) chain += frame + ";";
  return chain;
}

}  // namespace profd::testing
