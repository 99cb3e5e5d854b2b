#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <functional>
#include <string>

#include "collector/tags/discovery.h"
#include "collector/tags/tag_reader.h"

namespace profd::testing {

// The SDK's state lasts as long as its process, so each test runs in a new one.
inline void InChild(const std::function<void()>& body) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    body();
    std::fflush(stdout);
    _exit(::testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

#define SDK_TEST(Suite, Name)                                   \
  void Suite##Name();                                           \
  TEST(Suite, Name) { ::profd::testing::InChild(Suite##Name); } \
  void Suite##Name()

inline absl::StatusOr<SdkSegment> FindOwnSegment() {
  return FindSdkSegment(ProcDir::Open(getpid()).value());
}

// For a test to play a target that misbehaves, or a lease that runs out.
inline profd_header& WritableHeader(const SdkSegment& segment) {
  return const_cast<profd_header&>(segment.header());
}

// A time strictly between the calls before and after.
inline MonoTime Instant() {
  const auto after = [](MonoTime time) {
    while (Now() == time) continue;
    return Now();
  };
  const MonoTime instant = after(Now());
  after(instant);
  return instant;
}

// "vm/entry/user/task", with ? for what is lost.
inline std::string TagsAt(TagReader& reader, MonoTime time, pid_t tid = gettid()) {
  const ThreadTags tags = reader.TagsAt(tid, time);
  const auto name = [&](TagId id) { return id == kTagLost ? "?" : reader.names().NameOf(id); };
  return name(tags.vm) + "/" + name(tags.entry) + "/" + name(tags.user) + "/" + name(tags.task);
}

}  // namespace profd::testing
