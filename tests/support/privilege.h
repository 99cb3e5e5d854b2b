#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>

namespace profd::testing {

inline constexpr uid_t kNobody = 65534;

}  // namespace profd::testing

// Skips the test, loudly. In CI it fails instead, because nothing may be skipped there.
#define SKIP_UNLESS(condition, reason)                                          \
  do {                                                                          \
    if (condition) break;                                                       \
    if (getenv("CI") != nullptr) FAIL() << "must not skip in CI: " << (reason); \
    GTEST_SKIP() << (reason);                                                   \
  } while (false)

#define REQUIRE_ROOT() SKIP_UNLESS(geteuid() == 0, "needs root: run the tests with sudo")
