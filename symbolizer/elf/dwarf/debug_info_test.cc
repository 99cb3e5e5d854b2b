#include <gtest/gtest.h>

#include <set>

#include "base/text.h"
#include "symbolizer/elf/testing.h"

namespace profd::testing {
namespace {

constexpr auto kNameOfParam = [](const auto& test) { return test.param; };

void ExpectAgreement(const std::string& path, const std::vector<uint64_t>& addresses,
                     double min_inlined_share) {
  ObjectNames names(OpenObject(path));
  const std::vector<Chain> chains = ChainsAt(names, addresses);
  const std::vector<Chain> reference = ReferenceChainsAt(path, addresses);
  size_t wrong = 0;
  size_t inlined = 0;
  std::string example;
  for (size_t i = 0; i < addresses.size(); ++i) {
    if (chains[i].size() > 1) ++inlined;
    if (!chains[i].empty()) {
      ASSERT_EQ(chains[i].back().function, names.RegionAt({addresses[i]}).value().name);
    }
    if (Agrees(chains[i], reference[i])) continue;
    ++wrong;
    example = ToString(chains[i]) + "where LLVM has\n" + ToString(reference[i]);
  }
  std::printf("%zu of %zu addresses agree\n", addresses.size() - wrong, addresses.size());
  EXPECT_LE(wrong, addresses.size() * 0.005) << example;
  EXPECT_GT(inlined, addresses.size() * min_inlined_share);
  EXPECT_EQ(names.problems(), std::vector<std::string>());
}

class CompilerTest : public ::testing::TestWithParam<std::string> {};

TEST_P(CompilerTest, ChainsAndLinesAgreeWithLlvm) {
  const std::string path = FixturePath(GetParam());
  ExpectAgreement(path, AddressesIn(path, 3000), 0.2);
}

INSTANTIATE_TEST_SUITE_P(Compilers, CompilerTest,
                         ::testing::Values("gcc_dwarf4", "gcc_dwarf5", "gcc_lto", "clang_dwarf4",
                                           "clang_dwarf5", "clang_lines_only", "rust_legacy",
                                           "rust_v0"),
                         kNameOfParam);

TEST(DebugInfoTest, LibcAgreesWithLlvm) {
  ExpectAgreement(kLibc, AddressesIn(BuildIdPathOf(kLibc), 10000), 0.1);
}

// How the functions whose names contain some text appear, over all of a file.
struct Appearances {
  Appearances(const std::string& fixture, const std::string& text) {
    ObjectNames reader(OpenObject(FixturePath(fixture)));
    for (const Chain& chain : ChainsAt(reader, AddressesIn(FixturePath(fixture), 100000))) {
      for (const SourceFrame& frame : chain) {
        if (frame.function.find(text) == std::string::npos) continue;
        names.insert(frame.function);
        files.insert(frame.function_file);
        lines.insert(frame.function_line);
        (&frame == &chain.back() ? is_out_of_line : is_inlined) = true;
      }
    }
  }

  std::set<std::string> names;
  std::set<std::string> files;
  std::set<uint32_t> lines;
  bool is_inlined = false;
  bool is_out_of_line = false;
};

void ExpectOneFunction(const Appearances& found, const std::string& name, const std::string& file) {
  EXPECT_EQ(found.names, std::set{name});
  ASSERT_EQ(found.files.size(), 1) << name;
  EXPECT_EQ(BaseName(*found.files.begin()), file);
  EXPECT_EQ(found.lines.size(), 1) << name;
  EXPECT_TRUE(found.is_inlined && found.is_out_of_line) << name;
}

class CxxTest : public ::testing::TestWithParam<std::string> {};

TEST_P(CxxTest, InlinedAndOutOfLineCopiesAreOneFunction) {
  ExpectOneFunction({GetParam(), "::Fold"}, "shop::Ledger::Fold(long) const", "ledger.h");
  ExpectOneFunction({GetParam(), "Settle"},
                    "shop::Settle(shop::Ledger const&, char const*, unsigned long, long (*)(long))",
                    "ledger.h");
  ExpectOneFunction({GetParam(), "Twice"}, "long shop::(anonymous namespace)::Twice<long>(long)",
                    "program.cc");
}

TEST_P(CxxTest, AFunctionThatIsOnlyInlinedIsQualified) {
  EXPECT_EQ(Appearances(GetParam(), "Weigh").names,
            std::set<std::string>{"shop::(anonymous namespace)::Item::Weigh(short) const"});
}

TEST_P(CxxTest, SystemHeadersHavePathsThatExist) {
  const Appearances found(GetParam(), "std::_Rb_tree<");
  ASSERT_FALSE(found.files.empty());
  for (const std::string& file : found.files) EXPECT_EQ(access(file.c_str(), R_OK), 0) << file;
}

INSTANTIATE_TEST_SUITE_P(Compilers, CxxTest,
                         ::testing::Values("gcc_dwarf4", "gcc_dwarf5", "gcc_lto", "clang_dwarf4",
                                           "clang_dwarf5"),
                         kNameOfParam);

TEST(DebugInfoTest, AnInlinedCFunctionHasItsPublicName) {
  Appearances found("library", "grab");
  EXPECT_EQ(found.names, (std::set<std::string>{"grab", "inlines_grab"}));
  EXPECT_TRUE(found.is_inlined);
}

TEST(DebugInfoTest, RustNamesHaveNoHash) {
  EXPECT_EQ(Appearances("rust_legacy", "Ledger::fold").names,
            std::set<std::string>{"program::shop::Ledger::fold"});
  EXPECT_EQ(Appearances("rust_v0", "Ledger>::fold").names,
            std::set<std::string>{"<program::shop::Ledger>::fold"});
}

TEST(DebugInfoTest, CodeThatTheLinkerDiscardedClaimsNoAddresses) {
  for (const std::string linker : {"bfd", "gold", "lld", "mold"}) {
    const auto symbols = SymbolsOf(FixturePath("discarded_" + linker));
    ASSERT_LT(symbols.at("_start").end, 30000);
    ObjectNames names(OpenObject(FixturePath("discarded_" + linker)));
    EXPECT_EQ(ToString(names.FramesAt({symbols.at("_start").start})), "") << linker;
    const Chain main = names.FramesAt({symbols.at("main").end - 1});
    ASSERT_EQ(main.size(), 1) << linker;
    EXPECT_EQ(main[0].line, 5) << linker;
    EXPECT_EQ(main[0].function_line, 5) << linker;
  }
}

TEST(DebugInfoTest, CompressionChangesNothing) {
  const std::vector<uint64_t> addresses = AddressesIn(FixturePath("gcc_dwarf5"), 500);
  ObjectNames plain(OpenObject(FixturePath("gcc_dwarf5")));
  for (const std::string method : {"zlib", "zlib-gnu", "zstd"}) {
    const auto file = OpenObject(FixturePath("compressed_" + method));
    ASSERT_LT(file->stamp().size, OpenObject(FixturePath("gcc_dwarf5"))->stamp().size * 3 / 4);
    ObjectNames compressed(file);
    EXPECT_TRUE(ChainsAt(compressed, addresses) == ChainsAt(plain, addresses)) << method;
  }
}

TEST(DebugInfoTest, SplitDwarfGivesSymbolsAndSaysWhyNoMore) {
  ObjectNames names(OpenObject(FixturePath("gcc_dwo")));
  const uint64_t address = SymbolsOf(FixturePath("gcc_dwo")).at("inlines_grab").start;
  EXPECT_TRUE(names.FramesAt({address}).empty());
  EXPECT_EQ(names.RegionAt({address}).value().name, "inlines_grab");
  EXPECT_NE(names.problems().at(0).find("-gsplit-dwarf"), std::string::npos);
}

}  // namespace
}  // namespace profd::testing
