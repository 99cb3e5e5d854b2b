#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <random>

#include "base/io/file.h"
#include "symbolizer/elf/testing.h"
#include "tests/support/scratch.h"

namespace profd::testing {
namespace {

// Reads a copy of a fixture that a test may damage.
class DamageTest : public ::testing::Test {
 protected:
  void Use(const std::string& fixture, const std::string& unstripped = "") {
    original_ = OpenObject(FixturePath(fixture));
    bytes_ = ReadFile(FixturePath(fixture)).value();
    addresses_ = AddressesIn(FixturePath(unstripped.empty() ? fixture : unstripped), 100);
    ObjectNames names(original_);
    chains_ = ChainsAt(names, addresses_);
  }
  std::span<char> SectionBytes(const std::string& name) {
    const Elf64_Shdr& header = original_->FindSection(name)->header;
    return std::span(bytes_).subspan(header.sh_offset, header.sh_size);
  }
  ObjectNames Open() { return ObjectNames(OpenObject(scratch_.Write("shop", bytes_))); }

  void ExpectSameRegions(ObjectNames& names) {
    ObjectNames whole(original_);
    for (const uint64_t address : addresses_) {
      EXPECT_EQ(names.RegionAt({address}).value().name, whole.RegionAt({address})->name);
    }
  }
  static void ExpectProblem(const ObjectNames& names, const std::string& text) {
    std::string all;
    for (const std::string& sentence : names.problems()) all += sentence + "\n";
    EXPECT_NE(all.find(text), std::string::npos) << all;
  }

  const Scratch scratch_;
  std::shared_ptr<const ObjectFile> original_;
  std::string bytes_;
  std::vector<uint64_t> addresses_;
  std::vector<Chain> chains_;
};

TEST_F(DamageTest, ABadLineTableCostsOnlyLines) {
  for (const char* fixture : {"gcc_dwarf5", "compressed_zlib"}) {
    Use(fixture);
    std::ranges::fill(SectionBytes(".debug_line").subspan(4), 0x7f);
    ObjectNames names = Open();
    const std::vector<Chain> chains = ChainsAt(names, addresses_);
    for (size_t i = 0; i < chains.size(); ++i) {
      EXPECT_TRUE(std::ranges::equal(chains[i], chains_[i], {}, &SourceFrame::function,
                                     &SourceFrame::function));
      EXPECT_TRUE(chains[i].empty() || chains[i][0].line == 0);
    }
    ExpectProblem(names, ".debug_line of " + scratch_.PathOf("shop"));
  }
}

TEST_F(DamageTest, BadDiesLeaveTheSymbols) {
  for (const char* section : {".debug_info", ".debug_abbrev", ".debug_rnglists"}) {
    for (const char* fixture : {"gcc_dwarf5", "compressed_zstd"}) {
      SCOPED_TRACE(std::string(fixture) + section);
      Use(fixture);
      std::ranges::fill(SectionBytes(section).subspan(12), 0x7f);
      ObjectNames names = Open();
      EXPECT_EQ(ChainsAt(names, addresses_), std::vector<Chain>(addresses_.size()));
      ExpectSameRegions(names);
      ExpectProblem(names, scratch_.PathOf("shop"));
    }
  }
}

TEST_F(DamageTest, ABadUnitLeavesTheOthers) {
  Use("gcc_dwarf5");
  std::ranges::fill(SectionBytes(".debug_info").subspan(100, 1000), 0xff);
  ObjectNames names = Open();
  const auto symbols = SymbolsOf(FixturePath("gcc_dwarf5"));
  EXPECT_TRUE(names.FramesAt({symbols.at("main").start}).empty());
  const FileAddress elsewhere{symbols.at("_ZN4shop10CallCopiesEl").start};
  EXPECT_EQ(names.FramesAt(elsewhere), ObjectNames(original_).FramesAt(elsewhere));
  ExpectProblem(names, "corrupt in part");
}

TEST_F(DamageTest, AnAbsurdExpandedSizeIsNotBelieved) {
  Use("compressed_zlib");
  reinterpret_cast<Elf64_Chdr*>(SectionBytes(".debug_str").data())->ch_size = uint64_t{1} << 30;
  ObjectNames names = Open();
  ChainsAt(names, addresses_);
  ExpectProblem(names, "too large");
}

TEST_F(DamageTest, AFileThatShrinksWhileItIsReadGivesLessAndNothingWrong) {
  Use("gcc_dwarf5");
  for (const size_t asked_before : {0, 1, 50}) {
    ObjectNames names = Open();
    ChainsAt(names, {addresses_.begin(), addresses_.begin() + asked_before});
    ASSERT_EQ(truncate(scratch_.PathOf("shop").c_str(), 4096), 0);
    const std::vector<Chain> chains = ChainsAt(names, addresses_);
    for (size_t i = 0; i < chains.size(); ++i) {
      for (const SourceFrame& frame : chains[i]) {
        EXPECT_TRUE(std::ranges::count(chains_[i], frame.function, &SourceFrame::function) > 0)
            << frame.function;
      }
    }
    ExpectProblem(names, "truncated");
  }
}

TEST_F(DamageTest, AFileThatIsOverwrittenInPlaceDoesNotLendTheNewOnesNames) {
  Use("gcc_dwarf5");
  ObjectNames names = Open();
  const ScopedFd same_inode(open(scratch_.PathOf("shop").c_str(), O_WRONLY));
  ASSERT_TRUE(WriteAll(same_inode.get(), ReadFile(FixturePath("calls_static")).value()).ok());
  for (const uint64_t address : addresses_) EXPECT_FALSE(names.RegionAt({address}));
  ExpectProblem(names, "overwritten");
}

TEST_F(DamageTest, AFileThatIsOnlyTouchedKeepsItsNames) {
  Use("gcc_dwarf5");
  ObjectNames names = Open();
  const timespec long_ago[2] = {};
  ASSERT_EQ(utimensat(AT_FDCWD, scratch_.PathOf("shop").c_str(), long_ago, 0), 0);
  EXPECT_TRUE(ChainsAt(names, addresses_) == chains_);
}

// Changes a few bytes of one section, or of the section headers.
void Scramble(const ObjectFile& file, std::mt19937& random, std::string& bytes) {
  const Elf64_Shdr& section = file.sections()[random() % file.sections().size()].header;
  const bool has_bytes = section.sh_type != SHT_NOBITS && section.sh_size > 0;
  const uint64_t size = has_bytes ? section.sh_size : file.sections().size() * sizeof(Elf64_Shdr);
  const uint64_t start = has_bytes ? section.sh_offset : bytes.size() - size;
  for (int count = 1 << random() % 7; count > 0; --count) {
    // Headers decide the most, and come first.
    const uint64_t reach = random() % 2 == 0 ? std::min<uint64_t>(size, 64) : size;
    bytes[start + random() % reach] = static_cast<char>(random() % 3 == 0 ? 0xff : random());
  }
}

TEST_F(DamageTest, RandomDamageNeverCrashesOrBreaksTheGuarantees) {
  std::mt19937 random(::testing::UnitTest::GetInstance()->random_seed() * GTEST_FLAG_GET(shuffle));
  int reported = 0;
  for (const char* fixture : {"gcc_dwarf4", "gcc_lto", "clang_dwarf5", "compressed_zlib", "dwz",
                              "rust_v0", "library_mini", "calls_mold_lazy"}) {
    Use(fixture, fixture == std::string("library_mini") ? "library" : "");
    addresses_.push_back(original_->FindSection(".plt")->addresses().end - 1);
    for (int round = 0; round < 120; ++round) {
      std::string bytes = bytes_;
      Scramble(*original_, random, bytes);
      Scramble(*original_, random, bytes);
      ObjectNames names(OpenObject(scratch_.Write("shop", bytes)));
      for (const uint64_t address : addresses_) {
        const std::optional<NativeRegion> region = names.RegionAt({address});
        ASSERT_TRUE(!region || (region->range.Contains(address) && !region->name.empty()));
        for (const SourceFrame& frame : names.FramesAt({address})) ASSERT_NE(frame.function, "");
      }
      reported += names.problems().empty() ? 0 : 1;
    }
  }
  EXPECT_GT(reported, 150);
}

}  // namespace
}  // namespace profd::testing
