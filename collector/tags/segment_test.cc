#include "collector/tags/segment.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include <random>

#include "base/io/scoped_fd.h"
#include "collector/tags/allocation_reader.h"
#include "collector/tags/code_reader.h"
#include "collector/tags/sdk_testing.h"

namespace profd::testing {
namespace {

constexpr uid_t kNobody = 65534;

void UseEveryTable() {
  for (int i = 0; i < 600; ++i) {
    const std::string name = "name" + std::to_string(i % 10);
    const UserTagScope tag(profd_make_tag(name.c_str()));
    const profd_code code = profd_publish_code(&name + i, 8, name.c_str(), 1, "file", i);
    if (i % 2 == 0) profd_retire_code(code);
    if (i % 50 == 0) profd_record_allocation(profd_make_class(name.c_str()), i);
  }
}

// A copy of this process's shared memory that the SDK does not use, so a test can damage it.
struct Copy {
  explicit Copy(const SdkSegment& segment, bool sealed = true) {
    EXPECT_EQ(ftruncate(fd.get(), kBytes), 0);
    if (sealed) fcntl(fd.get(), F_ADD_SEALS, F_SEAL_SHRINK);
    std::memcpy(memory.data(), &segment.header(), kBytes);
  }

  profd_header& header() const { return *reinterpret_cast<profd_header*>(memory.data()); }
  absl::StatusCode Map() const { return SdkSegment::Map(fd.get(), getpid()).status().code(); }

  static constexpr size_t kBytes = sizeof(profd_shared_);
  ScopedFd fd{memfd_create("copy", MFD_ALLOW_SEALING)};
  ScopedMmap memory{kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd.get()};
};

SDK_TEST(SdkSegment, IsFoundOnceInUseAndWithoutPrivilege) {
  if (getuid() == 0) {
    ASSERT_EQ(setuid(kNobody), 0);
    prctl(PR_SET_DUMPABLE, 1);
  }
  EXPECT_TRUE(absl::IsNotFound(FindOwnSegment().status()));
  profd_set_task(PROFD_TASK_OTHER);
  EXPECT_EQ(FindOwnSegment().status(), absl::OkStatus());
  close_range(3, ~0U, 0);
  EXPECT_TRUE(absl::IsPermissionDenied(FindOwnSegment().status()));
}

SDK_TEST(SdkSegment, RefusesWhatItCannotTrust) {
  UseEveryTable();
  const SdkSegment segment = FindOwnSegment().value();
  EXPECT_EQ(Copy(segment, /*sealed=*/false).Map(), absl::StatusCode::kDataLoss);
  const Copy copy(segment);
  const auto map_after = [&](auto& field, auto value) {
    const auto good = std::exchange(field, value);
    const absl::StatusCode code = copy.Map();
    field = good;
    return code;
  };
  profd_header& header = copy.header();
  EXPECT_EQ(copy.Map(), absl::StatusCode::kOk);
  EXPECT_EQ(map_after(header.magic, 0), absl::StatusCode::kNotFound);
  EXPECT_EQ(map_after(header.pid, getppid()), absl::StatusCode::kNotFound);
  EXPECT_EQ(map_after(header.version, 2), absl::StatusCode::kUnimplemented);
  for (uint64_t* field : {&header.magic, &header.logs.slots, &header.logs.changes, &header.switches,
                          &header.code.capacity, &header.names, &header.name_bytes,
                          &header.allocations, &header.classes}) {
    for (const uint64_t value : {Copy::kBytes, UINT64_MAX - 63, uint64_t{1} << 58}) {
      EXPECT_EQ(map_after(*field, value), absl::StatusCode::kDataLoss);
    }
  }
}

SDK_TEST(SdkSegment, RefusesMemoryWhoseReadingCouldFaultOrTakeTooMuch) {
  const auto refusal = [](unsigned flags, off_t size) {
    const ScopedFd fd(memfd_create("other", MFD_ALLOW_SEALING | flags));
    EXPECT_EQ(ftruncate(fd.get(), size), 0);
    EXPECT_EQ(fcntl(fd.get(), F_ADD_SEALS, F_SEAL_SHRINK), 0);
    return std::string(SdkSegment::Map(fd.get(), getpid()).status().message());
  };
  EXPECT_NE(refusal(MFD_HUGETLB, 1 << 30).find("not ordinary memory"), std::string::npos);
  EXPECT_NE(refusal(0, off_t{10} << 30).find("its size"), std::string::npos);
  EXPECT_NE(refusal(0, 0).find("its size"), std::string::npos);
}

SDK_TEST(SdkSegment, CannotShrinkAndReadsAsEmptyWhereItsPagesAreTakenAway) {
  UseEveryTable();
  const Copy copy(FindOwnSegment().value());
  const SdkSegment segment = SdkSegment::Map(copy.fd.get(), getpid()).value();
  EXPECT_FALSE(CodeReader(segment).Read().empty());
  EXPECT_NE(ftruncate(copy.fd.get(), 0), 0);
  ASSERT_EQ(fallocate(copy.fd.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, Copy::kBytes),
            0);
  EXPECT_TRUE(CodeReader(segment).Read().empty());
}

SDK_TEST(SdkSegment, AStartThatIsMovedToTheEndOfTimeStillRetiresItsCode) {
  UseEveryTable();
  const Copy copy(FindOwnSegment().value());
  const SdkSegment segment = SdkSegment::Map(copy.fd.get(), getpid()).value();
  CodeReader reader(segment);
  reader.Read();
  auto& shared = *reinterpret_cast<profd_shared_*>(copy.memory.data());
  shared.code[1].life.from = UINT64_MAX;
  shared.code[1].life.until = 1;
  ++shared.code_changes[0];
  const MonoTime before = Now();
  EXPECT_GE(reader.Read().at(0).time, before);
}

SDK_TEST(SdkSegment, ConvertsTheTimesOfATimeNamespace) {
  UseEveryTable();
  const Copy copy(FindOwnSegment().value());
  for (const Duration offset : {Duration(500), Duration(-500)}) {
    const SdkSegment segment = SdkSegment::Map(copy.fd.get(), getpid(), offset).value();
    EXPECT_EQ(segment.ToTargetTime(FromNanos(2000)), 2000 + offset.count());
    EXPECT_EQ(segment.FromTargetTime(2000 + offset.count()), FromNanos(2000));
  }
}

// Whatever is written where, the readers stay in bounds, finish, and invent no name.
SDK_TEST(SdkSegment, ReadersSurviveScribbling) {
  profd_make_tag("name");
  SdkSegment original = FindOwnSegment().value();
  original.RenewAllocationLease(Now(), 1);
  const MonoTime start = Now();
  UseEveryTable();
  const Duration span = Now() - start;
  const Copy copy(original);
  const auto words = std::span(reinterpret_cast<uint64_t*>(copy.memory.data()), Copy::kBytes / 8);
  // The places that are in use, with the header and the descriptions of logs given more weight.
  std::vector<std::pair<size_t, uint64_t>> used;
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i] != 0) used.insert(used.end(), i < 600 ? 30 : 1, {i, words[i]});
  }

  size_t names = 0;
  for (uint32_t seed = 0; seed < 200; ++seed) {
    std::mt19937_64 random(seed);
    for (const auto& [index, word] : used) words[index] = word;
    SdkSegment segment = SdkSegment::Map(copy.fd.get(), getpid()).value();
    TagReader tags(segment);
    CodeReader code(segment);
    AllocationReader allocations(segment, 1);
    for (int round = 0; round < 4; ++round) {
      for (int i = 0; i < 300; ++i) {
        uint64_t& word = words[used[random() % used.size()].first];
        const uint64_t choices[] = {random(), 0, UINT64_MAX, word + 2, word ^ 1UL << random() % 64};
        word = choices[random() % std::size(choices)];
      }
      for (int i = 0; i < 50; ++i) tags.TagsAt(gettid(), start + span * i / 50);
      for (const SdkCodeEvent& event : code.Read()) {
        ASSERT_FALSE(event.range.empty()) << seed;
        if (event.kind == SdkCodeEvent::Kind::kRetire) continue;
        ++names;
        ASSERT_TRUE(event.name == "file" || event.name.starts_with("name")) << seed;
      }
      allocations.Drain(Now(), [&](const ClassAllocation& allocation) {
        const std::string name = allocations.ClassName(allocation.class_index);
        EXPECT_TRUE(name == "[Unknown Class]" || name.starts_with("name")) << seed;
      });
    }
    for (size_t id = TagNames().size(); id < tags.names().size(); ++id) {
      const std::string& name = tags.names().NameOf(id);
      ASSERT_TRUE(name == "file" || name.starts_with("name")) << seed;
    }
  }
  EXPECT_GT(names, 10'000);
}

}  // namespace
}  // namespace profd::testing
