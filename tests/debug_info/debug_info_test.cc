#include <map>

#include "base/io/file.h"
#include "symbolizer/elf/debug_files/loopback_server.h"
#include "symbolizer/elf/testing.h"
#include "tests/support/harness.h"

namespace profd::testing {
namespace {

constexpr char kInlinedChain[] =
    "main;shop::CloseBooks(long);"
    "shop::Settle(shop::Ledger const&, char const*, unsigned long, long (*)(long));"
    "shop::Ledger::Fold(long) const";

class DebugInfoTest : public ProfdTest {
 protected:
  // `command` ends by running the fixture that was installed as "shop".
  void Profile(const Argv& command, uint64_t samples = 200) {
    const Subprocess& target = Spawn(command);
    const std::string name = "/proc/" + PidOf(target) + "/comm";
    WaitUntil("the target", [&] { return ReadFile(name).value() == "shop\n"; });
    AttachTo(target);
    AwaitSamples(samples);
  }
  void ProfileFixture(const std::string& fixture, uint64_t samples = 200) {
    Profile({Install(FixturePath(fixture), "shop"), "forever"}, samples);
  }

  // The directories "inside/bin" and "inside/debug" replace "bin" and /usr/lib/debug for the
  // target.
  void ProfileInOwnMounts(const std::string& fixture) {
    Install(FixturePath(fixture), "inside/bin/shop");
    scratch_.Write("inside/debug/empty", "");
    scratch_.Write("bin/empty", "");
    const std::string script = R"(
        mount --bind inside/bin bin
        mount --bind inside/debug /usr/lib/debug
        exec bin/shop forever)";
    Profile({"unshare", "--mount", "sh", "-ec", script});
  }

  std::string Advice() {
    std::string text;
    const v1::GetStatusResponse status = Status();
    for (const std::string& sentence : status.targets(0).advice()) text += sentence + "\n";
    return text;
  }

  void ExpectUnstrippedNames() {
    const Folded profile = Fetch();
    EXPECT_GT(profile.PercentWith(kInlinedChain), 2) << profile;
    EXPECT_EQ(profile.With("shop+0x*").total(), 0) << profile;
  }

  void ExpectOnlyAddresses() {
    const Folded profile = Fetch();
    EXPECT_GT(profile.PercentWith("shop+0x*"), 90) << profile;
    EXPECT_EQ(profile.With("shop::*").total(), 0) << profile;
  }
};

TEST_F(DebugInfoTest, InlinedFunctionsAreLeftOutOnRequest) {
  ProfileFixture("gcc_dwarf5");
  const Folded plain = Fetch({"--no-inline"});
  EXPECT_EQ(plain.With(kInlinedChain).total(), 0) << plain;
  EXPECT_GT(plain.PercentWith("main;shop::CloseBooks(long)"), 2) << plain;
  ExpectUnstrippedNames();
}

TEST_F(DebugInfoTest, AStrippedProgramGetsItsNamesThroughItsDebugLink) {
  DropPrivilege();
  Install(FixturePath("split_without_id.debug"), ".debug/split_without_id.debug");
  ProfileFixture("split_without_id");
  ExpectUnstrippedNames();
}

TEST_F(DebugInfoTest, TheLinkedFileIsTheOneInTheTargetsMounts) {
  REQUIRE_ROOT();
  Install(FixturePath("split.debug"), "inside/bin/split.debug");
  Install(FixturePath("clang_dwarf5"), "bin/split.debug");
  ProfileInOwnMounts("split");
  ExpectUnstrippedNames();
}

TEST_F(DebugInfoTest, APackagesDebugFilesAreFoundByBuildIdInTheTargetsMounts) {
  REQUIRE_ROOT();
  const std::string by_id = BuildIdPathOf(FixturePath("split_dwz"));
  Install(FixturePath("split_dwz.debug"), "inside/debug/" + by_id.substr(by_id.find(".build-id")));
  Install(FixturePath("dwz.common"), "inside/debug/.dwz/shop.debug");
  ProfileInOwnMounts("split_dwz");
  ExpectUnstrippedNames();
  // libc's debug file is now only on the host.
  EXPECT_GT(Fetch().PercentWith("__libc_start_call_main;main"), 90);
}

TEST_F(DebugInfoTest, AMismatchedFileIsReportedAndTheRightOneServesTheSameSamples) {
  const std::string path = Install(FixturePath("clang_dwarf5"), "split.debug");
  ProfileFixture("split");
  ExpectOnlyAddresses();
  EXPECT_NE(Advice().find(path + ": its build id does not match"), std::string::npos) << Advice();

  Install(FixturePath("split.debug"));
  ExpectUnstrippedNames();
  EXPECT_EQ(Advice().find("does not match"), std::string::npos) << Advice();
}

TEST_F(DebugInfoTest, ASilentDebuginfodServerHoldsUpNeitherSamplingNorTheFetch) {
  LoopbackDebuginfod server;
  server.Offer(OpenObject(FixturePath("split"))->build_id(), FixturePath("split.debug"));
  server.Hold();
  spawn_options_.environment = {"DEBUGINFOD_URLS=" + server.url(), "no_proxy=*",
                                "DEBUGINFOD_CACHE_PATH=" + scratch_.PathOf("cache")};
  ProfileFixture("split");
  ExpectOnlyAddresses();
  EXPECT_NE(Advice().find("still being downloaded"), std::string::npos) << Advice();
  AwaitSamples(Status().samples_taken() + 50);

  server.Release();
  WaitUntil("names from the download", [&] { return Fetch().With("main").total() > 0; });
  ExpectUnstrippedNames();
}

// The chains of the profile's locations in one file, by their addresses in that file.
std::map<uint64_t, Chain> SampledChains(const v1::Profile& profile, const std::string& path) {
  const auto file = OpenObject(path);
  std::map<uint64_t, Chain> chains;
  for (const v1::Location& location : profile.locations()) {
    const v1::Code& code = profile.codes(location.code());
    if (!code.has_mapping() || code.name().ends_with("@plt")) continue;
    const v1::Mapping& mapping = profile.mappings(code.mapping());
    if (mapping.build_id() != file->build_id()) continue;
    const uint64_t offset = location.address() - mapping.start() + mapping.file_offset();
    Chain chain;
    for (const v1::SourceFrame& frame : location.frames()) {
      chain.push_back({.function = profile.functions(frame.function()).name(),
                       .file = profile.files(frame.file()),
                       .line = frame.line()});
    }
    if (chain.size() == 1 && chain[0].file.empty()) chain.clear();
    chains[file->CodeAddressAt(offset).value().value] = chain;
  }
  return chains;
}

class SampledAddressesTest : public DebugInfoTest,
                             public ::testing::WithParamInterface<std::string> {};

TEST_P(SampledAddressesTest, AgreeWithLlvm) {
  ProfileFixture(GetParam(), 1000);
  const v1::Profile profile = FetchMessage();
  for (const std::string& path : {FixturePath(GetParam()), std::string(kLibc)}) {
    const std::map<uint64_t, Chain> chains = SampledChains(profile, path);
    ASSERT_GE(chains.size(), 10) << path;
    std::vector<uint64_t> addresses;
    addresses.reserve(chains.size());
    for (const auto& [address, chain] : chains) addresses.push_back(address);
    const std::vector<Chain> reference = ReferenceChainsAt(path, addresses);
    for (size_t i = 0; i < addresses.size(); ++i) {
      const Chain& chain = chains.at(addresses[i]);
      EXPECT_TRUE(Agrees(chain, reference[i])) << ToString(chain) << "where LLVM has\n"
                                               << ToString(reference[i]);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, SampledAddressesTest, ::testing::Values("gcc_dwarf5", "clang_dwarf4"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace profd::testing
