// This program does not use the SDK itself, so the first library to load holds its state.

#include <latch>
#include <thread>

#include "collector/tags/self_watching.h"
#include "tests/sdk/plugin.h"

extern "C" uint64_t UseDisabledSdk();

namespace profd::testing {
namespace {

SDK_TEST(Libraries, ShareOneStateThatOutlivesTheirUnloading) {
  const Plugin first("first");
  const Plugin second("second");
  first.set_user_tag("one");
  second.set_vm_tag(PROFD_VM_IDLE);
  SdkSegment segment = FindOwnSegment().value();
  TagReader reader(segment);
  EXPECT_EQ(TagsAt(reader, Instant()), "Idle//one/");
  EXPECT_EQ(first.set_vm_tag(PROFD_VM_VM), PROFD_VM_IDLE);

  std::latch tagged(1);
  std::latch unloaded(1);
  std::thread survivor([&] {
    second.set_user_tag("thread");
    tagged.count_down();
    unloaded.wait();
  });
  tagged.wait();
  dlclose(first.handle);
  dlclose(second.handle);
  EXPECT_EQ(dlopen("tests/sdk/second.so", RTLD_NOW | RTLD_NOLOAD), nullptr);
  unloaded.count_down();
  survivor.join();

  Plugin("second").set_user_tag("again");
  EXPECT_EQ(TagsAt(reader, Instant()), "VM//again/");
  InChild([] { EXPECT_EQ(FindOwnSegment().status(), absl::OkStatus()); });
}

SDK_TEST(Libraries, TheDisabledSdkDoesNothing) {
  EXPECT_EQ(UseDisabledSdk(), 0);
  EXPECT_TRUE(absl::IsNotFound(FindOwnSegment().status()));
}

}  // namespace
}  // namespace profd::testing
