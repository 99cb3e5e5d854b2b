#include <gtest/gtest.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <set>
#include <sstream>

#include "base/io/file.h"
#include "symbolizer/elf/testing.h"
#include "tests/support/scratch.h"

namespace profd::testing {
namespace {

std::string NameAt(ObjectNames& names, uint64_t address) {
  const std::optional<NativeRegion> region = names.RegionAt({address});
  return region ? region->name : "(none)";
}

std::string Hex(uint64_t value) {
  return (std::ostringstream() << "0x" << std::hex << value).str();
}

class LibraryTest : public ::testing::Test {
 protected:
  uint64_t Start(const std::string& symbol) const { return symbols_.at(symbol).start; }
  std::string NameIn(const std::string& fixture, const std::string& symbol, uint64_t offset = 0) {
    ObjectNames names(OpenObject(FixturePath(fixture), "/lib/libx.so"));
    return NameAt(names, Start(symbol) + offset);
  }

  const std::map<std::string, AddressRange> symbols_ = SymbolsOf(FixturePath("library"));
};

TEST_F(LibraryTest, ASymbolGivesItsNameAndBounds) {
  ObjectNames names(OpenObject(FixturePath("library")));
  const AddressRange range = symbols_.at("hot_static");
  const NativeRegion region = names.RegionAt({range.end - 1}).value();
  EXPECT_EQ(region.name, "hot_static");
  EXPECT_EQ(region.range, range);
  EXPECT_FALSE(region.is_stub);
}

TEST_F(LibraryTest, AStrippedFunctionIsNeverNamedAfterTheExportBeforeIt) {
  for (const std::string library : {"library", "library_without_hdr"}) {
    const auto symbols = SymbolsOf(FixturePath(library));
    const AddressRange hot = symbols.at("hot_static");
    ASSERT_EQ(hot.start, symbols.at("tiny_export").start + 16);
    ObjectNames names(OpenObject(FixturePath(library + ".stripped"), "/lib/libx.so"));
    EXPECT_EQ(NameAt(names, hot.start - 16), "tiny_export");
    EXPECT_EQ(NameAt(names, hot.start + 5), "libx.so+" + Hex(hot.start));
    EXPECT_EQ(names.RegionAt({hot.start})->range, hot);
    EXPECT_FALSE(names.RegionAt({hot.start})->has_symbol);
    EXPECT_TRUE(names.problems().empty());
  }
}

TEST_F(LibraryTest, AFileWithoutSectionHeadersKeepsItsExportsAndBounds) {
  std::string bytes = ReadFile(FixturePath("library.stripped")).value();
  auto* header = reinterpret_cast<Elf64_Ehdr*>(bytes.data());
  header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
  const Scratch scratch;
  ObjectNames names(OpenObject(scratch.Write("libx.so", bytes)));
  for (const char* name :
       {"tiny_export", "calls_hot_static", "grab", "read_clock", "inlines_grab"}) {
    EXPECT_EQ(NameAt(names, Start(name)), name);
  }
  EXPECT_EQ(NameAt(names, Start("hot_static") + 5), "libx.so+" + Hex(Start("hot_static")));
  EXPECT_TRUE(names.problems().empty());
}

TEST_F(LibraryTest, ThePublicAliasWinsWhereverTheSymbolsAre) {
  for (const char* fixture : {"library", "library.stripped", "library_mini"}) {
    EXPECT_EQ(NameIn(fixture, "internal_grab"), "grab") << fixture;
  }
}

TEST_F(LibraryTest, MiniDebugInfoNamesStaticFunctions) {
  EXPECT_EQ(NameIn("library_mini", "hot_static"), "hot_static");
}

TEST_F(LibraryTest, AResolverIsNotMistakenForItsFunction) {
  EXPECT_EQ(NameIn("library", "dispatched"), "choose_variant");
  EXPECT_EQ(NameIn("library.stripped", "dispatched"), "dispatched [resolver]");
}

TEST_F(LibraryTest, AColdPartIsARegionOfTheSameFunction) {
  ObjectNames names(OpenObject(FixturePath("library")));
  const NativeRegion cold = names.RegionAt({Start("has_cold_part.cold")}).value();
  EXPECT_EQ(cold.name, "has_cold_part");
  EXPECT_EQ(cold.clone_suffix, ".cold");
  EXPECT_EQ(cold.range, symbols_.at("has_cold_part.cold"));
  EXPECT_EQ(names.FramesAt({cold.range.start}).at(0).function, "has_cold_part");
}

TEST_F(LibraryTest, ASymbolWithoutASizeReachesOnlyAsFarAsCanBeShown) {
  EXPECT_EQ(NameIn("library.stripped", "unsized_with_fde", 15), "unsized_with_fde");
  EXPECT_EQ(NameIn("library", "unsized_without_fde", 15), "unsized_without_fde");
  EXPECT_EQ(NameIn("library.stripped", "unsized_without_fde", 15), "unsized_without_fde");
  EXPECT_EQ(NameIn("library", "outer", 24), "libx.so+" + Hex(Start("outer") + 24));
}

TEST_F(LibraryTest, WithoutUnwindEntriesTheInstructionsGiveTheBounds) {
  const uint64_t first = Start("first_hidden");
  EXPECT_EQ(NameIn("library.stripped", "first_hidden", -1), "two_ways_out");
  EXPECT_EQ(NameIn("library.stripped", "first_hidden", 5), "libx.so+" + Hex(first));
  EXPECT_EQ(NameIn("library.stripped", "second_hidden"), "libx.so+" + Hex(Start("second_hidden")));
}

TEST_F(LibraryTest, NestedSymbolsGiveRegionsThatDoNotOverlap) {
  ObjectNames names(OpenObject(FixturePath("library")));
  for (const auto& [offset, name] : {std::pair{16, "outer"}, {0, "outer"}, {8, "inner"}}) {
    const uint64_t start = Start("outer") + offset;
    EXPECT_EQ(NameAt(names, start + 1), name);
    EXPECT_EQ(names.RegionAt({start})->range, (AddressRange{start, start + 8}));
  }
}

TEST_F(LibraryTest, AVdsoBodyIsNamedAfterTheOneExportThatJumpsToIt) {
  ObjectNames vdso(OpenObject(FixturePath("library.stripped"), "[vdso]"));
  EXPECT_EQ(NameAt(vdso, Start("own_body") + 9), "read_clock");
  EXPECT_EQ(NameAt(vdso, Start("shared_body")), "[vdso]+" + Hex(Start("shared_body")));
  EXPECT_EQ(NameIn("library.stripped", "own_body"), "libx.so+" + Hex(Start("own_body")));
}

TEST(RegionTest, TheRealVdsoHasPublicNames) {
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  const size_t size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
  ScopedFd copy(memfd_create("vdso", MFD_CLOEXEC));
  ASSERT_TRUE(WriteAll(copy.get(), {reinterpret_cast<const char*>(header), size}).ok());
  ObjectNames names(ObjectFile::Open(std::move(copy), "[vdso]", nullptr).value());
  std::set<std::string> found;
  for (uint64_t address = 0; address < size; ++address) found.insert(NameAt(names, address));
  EXPECT_TRUE(found.contains("clock_gettime"));
  EXPECT_FALSE(found.contains("__vdso_clock_gettime"));
}

TEST(RegionTest, LibcFunctionsHaveTheNamesThatProgramsCall) {
  const auto symbols = SymbolsOf(BuildIdPathOf(kLibc));
  ObjectNames names(OpenObject(kLibc));
  for (const std::string symbol :
       {"malloc", "free", "calloc", "read", "write", "open", "lseek", "printf", "strtol",
        "clock_gettime@@GLIBC_2.17", "pthread_mutex_lock@@GLIBC_2.2.5", "fopen@@GLIBC_2.2.5",
        "__libc_start_main@@GLIBC_2.34", "_int_malloc", "__restore_rt"}) {
    EXPECT_EQ(NameAt(names, symbols.at(symbol).start), symbol.substr(0, symbol.find('@')));
  }
}

// The targets of main's direct calls, in order.
std::vector<uint64_t> CallsOfMain(const std::string& path) {
  std::istringstream lines(ShellOutputOf("objdump --disassemble=main --no-show-raw-insn " + path +
                                         " 2>/dev/null | sed -n 's/.*call  *//p'"));
  std::vector<uint64_t> targets;
  for (std::string line; std::getline(lines, line);)
    targets.push_back(std::stoull(line, nullptr, 16));
  return targets;
}

class PltTest : public ::testing::TestWithParam<std::string> {};

TEST_P(PltTest, EachEntryIsNamedAfterItsFunction) {
  const std::string path = FixturePath("calls_" + GetParam());
  ObjectNames names(OpenObject(path));
  std::vector<std::string> called;
  for (const uint64_t target : CallsOfMain(path)) {
    const NativeRegion stub = names.RegionAt({target + 5}).value();
    EXPECT_TRUE(stub.is_stub);
    EXPECT_EQ(stub.range.start, target);
    called.push_back(stub.name);
  }
  EXPECT_EQ(called,
            (std::vector<std::string>{"puts@plt", "strtol@plt", "indirect@plt", "strlen@plt"}));
}

INSTANTIATE_TEST_SUITE_P(Linkers, PltTest,
                         ::testing::Values("bfd_lazy", "bfd_now", "bfd_fixed", "bfd_ibt",
                                           "gold_lazy", "gold_now", "gold_fixed", "lld_lazy",
                                           "lld_now", "lld_fixed", "lld_ibt", "mold_lazy",
                                           "mold_now", "mold_fixed"),
                         [](const auto& test) { return test.param; });

TEST(RegionTest, TheLazyHalfOfASplitPltEntryHasTheSameName) {
  const auto file = OpenObject(FixturePath("calls_bfd_ibt"));
  ObjectNames names(file);
  const uint64_t header = file->FindSection(".plt")->addresses().start;
  EXPECT_EQ(NameAt(names, header), "calls_bfd_ibt+" + Hex(header));
  const uint64_t second_half = file->FindSection(".plt.sec")->addresses().start;
  for (const uint64_t offset : {0, 16, 32}) {
    EXPECT_TRUE(NameAt(names, second_half + offset).ends_with("@plt"));
    EXPECT_EQ(NameAt(names, header + 16 + offset), NameAt(names, second_half + offset));
  }
}

TEST(RegionTest, AStaticProgramHasStubsForItsIndirectFunctions) {
  ObjectNames names(OpenObject(FixturePath("calls_static")));
  const std::vector<uint64_t> calls = CallsOfMain(FixturePath("calls_static"));
  EXPECT_EQ(NameAt(names, calls.at(0)), "puts");
  EXPECT_EQ(NameAt(names, calls.at(2)), "indirect@plt");
  EXPECT_EQ(NameAt(names, calls.at(3)), "strlen@plt");
}

}  // namespace
}  // namespace profd::testing
