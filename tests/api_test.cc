// The gRPC API, as a stock client sees it.

#include <gmock/gmock.h>

#include "tests/support/harness.h"
#include "tests/support/rpc_client.h"
#include "tests/support/sampled.h"

namespace profd::testing {
namespace {

using ::testing::HasSubstr;
using ApiTest = ProfdTest;

// A message whose only field is a short string.
std::string WithString(int field, const std::string& value) {
  return std::string{static_cast<char>(field << 3 | 2), static_cast<char>(value.size())} + value;
}

TEST_F(ApiTest, TheHealthServiceSaysServing) {
  StartDaemon();
  const std::string serving = "\x08\x01";
  EXPECT_EQ(CallRaw(socket_, "/grpc.health.v1.Health/Check", ""), serving);
  EXPECT_EQ(CallRaw(socket_, "/grpc.health.v1.Health/Check", WithString(1, "profd.v1.Profiler")),
            serving);
}

TEST_F(ApiTest, ReflectionDescribesTheService) {
  StartDaemon();
  const std::string method = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";
  constexpr int kListServices = 7;
  constexpr int kFileContainingSymbol = 4;
  EXPECT_THAT(CallRaw(socket_, method, WithString(kListServices, "*")),
              HasSubstr("profd.v1.Profiler"));
  EXPECT_THAT(CallRaw(socket_, method, WithString(kFileContainingSymbol, "profd.v1.Profiler")),
              HasSubstr("FetchRequest"));
}

TEST_F(ApiTest, AProfileHasTimedSamplesAndAllFourTries) {
  RunAttached("named_a", {}, kDenseSampling);
  const v1::Profile profile = FetchMessage();
  const uint64_t count = profile.header().sample_count();
  EXPECT_GE(count, 150 * kDenseSamplesPerMs);
  EXPECT_EQ(profile.samples().time_ns_size(), count);
  EXPECT_TRUE(std::ranges::is_sorted(profile.samples().time_ns()));
  for (const v1::Trie& trie :
       {profile.inclusive_code_trie(), profile.exclusive_code_trie(),
        profile.inclusive_function_trie(), profile.exclusive_function_trie()}) {
    ASSERT_GT(trie.count_size(), 5);
    EXPECT_EQ(trie.count(0), count);
  }
  EXPECT_EQ(profile.functions(profile.exclusive_function_trie().index(1)).name(), "Native");
  EXPECT_EQ(profile.functions(profile.exclusive_function_trie().index(2)).name(), "in_a");
}

TEST_F(ApiTest, ADurationCountsFromTheFiltersStartInThePastOrTheFuture) {
  const Subprocess& target = StartProgram("split", {"100000"});
  AttachTo(target);
  target.Tell();
  constexpr uint64_t kLength = 300'000'000;
  const uint64_t from = Status().now_ns() + 100'000'000;
  v1::FetchRequest request;
  request.mutable_filter()->set_from_ns(from);
  request.set_duration_ns(kLength);
  const v1::Header awaited = FetchMessage(request).header();
  EXPECT_EQ(awaited.start_ns(), from);
  EXPECT_EQ(awaited.end_ns(), from + kLength);
  EXPECT_GT(awaited.sample_count(), 0);
  const v1::Header stored = FetchMessage(request).header();
  EXPECT_EQ(stored.end_ns(), from + kLength);
  EXPECT_EQ(stored.sample_count(), awaited.sample_count());

  // Hooks would add nothing to a window that is over.
  request.set_kind(v1::KIND_NATIVE_ALLOC);
  EXPECT_THROW(FetchMessage(request), std::runtime_error);
  EXPECT_FALSE(Status().targets(0).has_heap());
  EXPECT_THAT(Ctl({"fetch", "--to=@8000000000"}), HasSubstr("has not ended"));
  EXPECT_THAT(Ctl({"fetch", "--from=@8000000000"}), HasSubstr("has not begun"));
}

TEST_F(ApiTest, AFieldThatWouldDoNothingIsRefusedByName) {
  StartDaemon();
  const auto refused = [](const char* phrase) {
    return ::testing::ThrowsMessage<std::runtime_error>(HasSubstr(phrase));
  };
  v1::FetchRequest request;
  const auto fetch = [&] { FetchMessage(request); };
  request.mutable_filter()->add_classes("Pair");
  EXPECT_THAT(fetch, refused("filter.classes is for"));
  request.set_alloc(v1::Allocations::TOTAL);
  EXPECT_THAT(fetch, refused("alloc is for allocations"));
  ASSERT_TRUE(request.mutable_shape()->ParseFromString(WithString(15, "later")));
  EXPECT_THAT(fetch, refused("no field 15 in profd.v1.Shape"));
  for (const std::string call : {"GetStatus", "GetStacks", "Attach", "Detach", "Clear", "Set"}) {
    EXPECT_THAT([&] { CallRaw(socket_, "/profd.v1.Profiler/" + call, WithString(15, "later")); },
                refused(("no field 15 in profd.v1." + call).c_str()));
  }
}

class CompilerTest : public BothEventsTest {};
// stacks/whole_stacks_test has the compiler under per-CPU events.
WITH_EVENTS(CompilerTest, "PerThread");

// Debian's cc1plus is stripped, has no frame pointers, and recurses deeply.
TEST_P(CompilerTest, StacksAreCompleteOrCutByALimitAndALargeProfileComesInParts) {
  const std::string script = R"(echo ready; read go; exec g++ -O2 -S -o /dev/null "$0")";
  Subprocess& compiler =
      StartReady({"sh", "-c", script, Install("tests/programs/large_compile.cc")});
  AttachTo(compiler);
  compiler.Tell();
  ASSERT_EQ(compiler.Wait().status, 0);

  const std::vector<v1::Profile> parts = FetchParts(socket_, {});
  EXPECT_GT(parts.size(), 1);
  v1::Profile profile;
  for (const v1::Profile& part : parts) profile.MergeFrom(part);
  const auto walks = [&](v1::WalkEnd reason) {
    return static_cast<uint64_t>(std::ranges::count(profile.samples().walk_end(), reason));
  };
  const uint64_t count = profile.header().sample_count();
  EXPECT_GE(count, 1000);
  EXPECT_GE(walks(v1::WALK_END_COMPLETE) + walks(v1::WALK_END_COPY_LIMIT) +
                walks(v1::WALK_END_DEPTH_LIMIT),
            0.99 * count);

  const Folded folded = Fetch({"--tags=none"});
  EXPECT_EQ(folded.With("[Truncated]").total(), count - walks(v1::WALK_END_COMPLETE));
  EXPECT_GE(folded.Complete().PercentWith("_start;*;*;main;toplev::main(int, char**)"), 99)
      << folded;
}

}  // namespace
}  // namespace profd::testing
