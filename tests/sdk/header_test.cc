// What the header promises the program that includes it.

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <atomic>
#include <barrier>
#include <set>
#include <thread>

#include "collector/tags/allocation_reader.h"
#include "collector/tags/code_reader.h"
#include "collector/tags/sdk_testing.h"
#include "tests/sdk/plugin.h"

namespace profd::testing {
namespace {

const char kCode[64] = {};

profd_code Publish(const char* name, int offset = 0) {
  return profd_publish_code(kCode + offset, 8, name, PROFD_CODE_OPTIMIZED, nullptr, 0);
}

std::set<std::string> LiveCode() {
  const SdkSegment segment = FindOwnSegment().value();
  std::map<uint64_t, std::string> live;
  for (const SdkCodeEvent& event : CodeReader(segment).Read()) {
    if (!live.emplace(event.id, event.name).second) live.erase(event.id);
  }
  std::set<std::string> names;
  for (const auto& [id, name] : live) names.insert(name);
  return names;
}

std::string TagsNow(MonoTime time = Instant()) {
  SdkSegment segment = FindOwnSegment().value();
  TagReader reader(segment);
  return TagsAt(reader, time);
}

// Answers two system calls with `action`, and all others with `otherwise`.
void Filter(std::array<uint32_t, 2> numbers, uint32_t action, uint32_t otherwise) {
  sock_filter program[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, numbers[0], 1, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, numbers[1], 0, 1),
      BPF_STMT(BPF_RET | BPF_K, action),
      BPF_STMT(BPF_RET | BPF_K, otherwise),
  };
  const sock_fprog filter = {std::size(program), program};
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
}

void UseEverything() {
  errno = EDOM;
  const UserTagScope user(profd_make_tag("user"));
  profd_set_vm_tag(PROFD_VM_IDLE);
  EXPECT_EQ(profd_set_vm_tag(PROFD_TAG_NONE), PROFD_VM_IDLE);
  profd_code code = Publish("f");
  profd_move_code(&code, kCode + 8);
  profd_retire_code(code);
  profd_record_allocation(profd_make_class("Pair"), 24);
  EXPECT_EQ(errno, EDOM);
}

void ExpectNothingHappens() {
  const int next_fd = ScopedFd(dup(0)).get();
  UseEverything();
  InChild(UseEverything);
  EXPECT_TRUE(absl::IsNotFound(FindOwnSegment().status()));
  EXPECT_EQ(ScopedFd(dup(0)).get(), next_fd);
}

SDK_TEST(Header, DoesNothingIfMemfdIsRefused) {
  Filter({SYS_memfd_create, SYS_memfd_secret}, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
  ExpectNothingHappens();
}

SDK_TEST(Header, DoesNothingUnderALimitOnFileSize) {
  const rlimit limit = {1 << 20, 1 << 20};
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
  ExpectNothingHappens();
}

SDK_TEST(Header, MakesNoSystemCallButForTheClockAfterAThreadsFirstUse) {
  UseEverything();
  FindOwnSegment()->RenewAllocationLease(Now(), 1);
  Filter({SYS_exit_group, SYS_clock_gettime}, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
  for (int i = 0; i < 1000; ++i) UseEverything();
}

SDK_TEST(Header, LeavesAClosedStandardStreamClosed) {
  close(STDIN_FILENO);
  UseEverything();
  EXPECT_EQ(fcntl(STDIN_FILENO, F_GETFD), -1);
  EXPECT_EQ(FindOwnSegment().status(), absl::OkStatus());
}

SDK_TEST(Header, ThreadsThatStartItTogetherAgree) {
  for (int attempt = 0; attempt < 20; ++attempt) {
    InChild([] {
      std::array<std::pair<profd_tag, profd_class>, 4> made;
      std::barrier start(made.size());
      {
        std::vector<std::jthread> threads;
        threads.reserve(made.size());
        for (auto& names : made) {
          threads.emplace_back([&] {
            start.arrive_and_wait();
            names = {profd_make_tag("same"), profd_make_class("same")};
          });
        }
      }
      EXPECT_EQ(std::set(made.begin(), made.end()).size(), 1);
      profd_set_user_tag(made[0].first);
      EXPECT_EQ(TagsNow(), "//same/");
    });
  }
}

SDK_TEST(Header, SharesItsStateWithALibrary) {
  const UserTagScope user(profd_make_tag("program"));
  const Plugin plugin("first");
  EXPECT_EQ(plugin.set_user_tag("library"), profd_make_tag("program"));
  EXPECT_EQ(TagsNow(), "//library/");
}

SDK_TEST(Header, AChildInheritsTheInstantOfTheForkAndNothingLater) {
  profd_set_user_tag(profd_make_tag("inherited"));
  const profd_class pair = profd_make_class("Pair");
  const profd_code kept = Publish("kept");
  const profd_code dropped = Publish("dropped", 8);
  profd_retire_code(Publish("dead", 16));
  const MonoTime before_fork = Instant();
  InChild([&] {
    EXPECT_EQ(TagsNow(before_fork), "//inherited/");
    EXPECT_EQ(LiveCode(), std::set<std::string>({"kept", "dropped"}));
    profd_set_user_tag(profd_make_tag("child"));
    profd_retire_code(dropped);
    Publish("new", 24);
    InChild([] { EXPECT_EQ(LiveCode(), std::set<std::string>({"kept", "new"})); });
    EXPECT_EQ(TagsNow(), "//child/");
    SdkSegment segment = FindOwnSegment().value();
    EXPECT_EQ(AllocationReader(segment, 1).ClassName(pair), "Pair");
  });
  EXPECT_EQ(TagsNow(), "//inherited/");
  profd_retire_code(kept);
  EXPECT_EQ(LiveCode(), std::set<std::string>({"dropped"}));
}

SDK_TEST(Header, ForksWhileOtherThreadsUseIt) {
  Publish("kept", 32);
  std::atomic<bool> stop = false;
  std::thread busy([&] {
    while (!stop) UseEverything();
  });
  for (int i = 0; i < 30; ++i) {
    InChild([] {
      Publish("new", 40);
      std::set<std::string> live = LiveCode();
      live.erase("f");
      EXPECT_EQ(live, std::set<std::string>({"kept", "new"}));
    });
  }
  stop = true;
  busy.join();
}

SDK_TEST(Header, AForkLeavesAloneADescriptorThatWasReused) {
  const int sdk_fd = ScopedFd(dup(0)).get();
  UseEverything();
  ASSERT_EQ(dup2(0, sdk_fd), sdk_fd);
  InChild([&] { EXPECT_EQ(fcntl(sdk_fd, F_GETFD), 0); });
}

SDK_TEST(Header, AChildThatSkipsTheForkHandlersLeavesItsParentAlone) {
  profd_set_user_tag(profd_make_tag("parent"));
  const profd_code code = Publish("kept");
  SdkSegment segment = FindOwnSegment().value();
  for (const uint64_t lease : {uint64_t{0}, UINT64_MAX}) {
    WritableHeader(segment).lease = lease;
    const pid_t child = _Fork();
    if (child == 0) {
      profd_set_user_tag(PROFD_TAG_NONE);
      profd_retire_code(code);
      _exit(absl::IsNotFound(FindOwnSegment().status()) ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_EQ(TagsNow(), "//parent/");
    EXPECT_EQ(LiveCode(), std::set<std::string>({"kept"}));
  }
}

}  // namespace
}  // namespace profd::testing
