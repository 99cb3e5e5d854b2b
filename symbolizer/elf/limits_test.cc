#include <dwarf.h>
#include <gmock/gmock.h>

#include <thread>

#include "symbolizer/elf/elf_writer.h"
#include "symbolizer/elf/frames/frame_table.h"
#include "symbolizer/elf/names_pool.h"
#include "symbolizer/elf/testing.h"

namespace profd::testing {
namespace {

using std::chrono_literals::operator""ms;
using std::string_literals::operator""s;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr uint64_t kHuge = uint64_t{10} << 30;
constexpr FileAddress kCode = {0x1000};

std::string Repeated(const std::string& text, size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

// A file with `count` functions of one byte each, all named f.
ElfWriter WithFunctions(size_t count = 1) {
  ElfWriter writer;
  writer.AddCode(kCode.value, std::string(count, '\xc3'));
  std::vector<std::pair<AddressRange, std::string>> functions;
  for (uint64_t at = kCode.value; at < kCode.value + count; ++at)
    functions.push_back({{at, at + 1}, "f"});
  writer.AddFunctions(functions);
  return writer;
}

// A unit of DWARF 4, whose abbreviations start their section.
std::string Unit(const std::string& dies) {
  return Raw(static_cast<uint32_t>(7 + dies.size())) + "\x04\0\0\0\0\0\x08"s + dies;
}

// Each attribute is a name and a form.
std::string Abbreviation(char code, char tag, bool has_children, const std::string& attributes) {
  return std::string{code, tag, static_cast<char>(has_children)} + attributes + "\0\0"s;
}

const std::string kHasCode = {DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data1};
const std::string kTheCode = Raw(kCode.value) + '\x01';

class LimitsTest : public ::testing::Test {
 protected:
  ObjectNames Open(const std::shared_ptr<const ObjectFile>& file) {
    if (pool_ == nullptr) pool_ = std::make_shared<NamesPool>(limits_);
    return ObjectNames(file, nullptr, pool_);
  }
  ObjectNames Open(const ElfWriter& writer, uint64_t size = 0) {
    return Open(OpenInMemory(writer.Finish(), size));
  }
  ObjectNames OpenDwarf(const std::string& abbreviations, const std::string& units,
                        const std::string& ranges = "") {
    ElfWriter writer = WithFunctions();
    writer.Add(".debug_abbrev", abbreviations);
    writer.Add(".debug_info", units);
    writer.Add(".debug_ranges", ranges);
    return Open(writer);
  }

  void ExpectOnlyTheSymbol(ObjectNames& names, const std::string& problem) {
    EXPECT_THAT(names.FramesAt(kCode), IsEmpty());
    EXPECT_EQ(names.RegionAt(kCode).value().name, "f");
    EXPECT_THAT(names.problems(), ElementsAre(HasSubstr(problem)));
    EXPECT_LT(pool_->bytes(), 1 << 20);
  }

  NamingLimits limits_;
  std::shared_ptr<NamesPool> pool_;
};

TEST_F(LimitsTest, ASparseSectionIsNotRead) {
  for (const char* name : {".debug_info", ".debug_abbrev", ".debug_str", ".zdebug_line"}) {
    SCOPED_TRACE(name);
    ElfWriter writer = WithFunctions();
    writer.Add(name, "", {.sh_type = SHT_PROGBITS, .sh_size = kHuge / 2});
    writer.Add(".debug_abbrev", Abbreviation(1, DW_TAG_compile_unit, false, ""));
    writer.Add(".debug_info", Unit("\x01"));
    ObjectNames names = Open(writer, kHuge);
    ExpectOnlyTheSymbol(names, "are holes");
  }
}

TEST_F(LimitsTest, SparseSymbolsAndRelocationsAreNotRead) {
  ElfWriter writer;
  writer.AddCode(kCode.value, "\xc3");
  writer.Add(".plt", std::string(16, '\0'), {.sh_type = SHT_PROGBITS, .sh_addr = 0x500});
  writer.Add(".symtab", "", {.sh_type = SHT_SYMTAB, .sh_size = 1 << 28});
  writer.Add(".rela.plt", "", {.sh_type = SHT_RELA, .sh_flags = SHF_ALLOC, .sh_size = 1 << 28});
  ObjectNames names = Open(writer, kHuge);
  EXPECT_FALSE(names.RegionAt(kCode).value().has_symbol);
  EXPECT_FALSE(names.RegionAt({0x500}).value().has_symbol);
  EXPECT_THAT(names.problems(), ElementsAre(AllOf(HasSubstr(".symtab"), HasSubstr("holes")),
                                            AllOf(HasSubstr(".rela.plt"), HasSubstr("holes"))));
  EXPECT_LT(pool_->bytes(), 1 << 20);
}

TEST_F(LimitsTest, HeadersAreReadOnlySoFarWhateverTheyClaim) {
  ElfWriter writer = WithFunctions();
  writer.Add(".note", Raw(Elf64_Nhdr{4, 2, NT_GNU_BUILD_ID}) + "GNU\0\xab\xcd\0\0"s,
             {.sh_type = SHT_NOTE, .sh_size = kHuge / 2});
  std::string bytes = writer.Finish();
  const auto set = [&](size_t offset, auto value) {
    bytes.replace(offset, sizeof(value), Raw(value));
  };
  const auto header =
      ByteReader({reinterpret_cast<uint8_t*>(bytes.data()), bytes.size()}).Read<Elf64_Ehdr>();
  // The last section holds the names of all.
  set(bytes.size() - sizeof(Elf64_Shdr) + offsetof(Elf64_Shdr, sh_size), kHuge / 2);
  EXPECT_EQ(OpenInMemory(bytes, kHuge)->build_id(), "abcd");
  EXPECT_NE(OpenInMemory(bytes, kHuge)->FindSection(".symtab"), nullptr);

  set(offsetof(Elf64_Ehdr, e_shnum), uint16_t{0});
  set(header.e_shoff + offsetof(Elf64_Shdr, sh_size), uint64_t{100'000'000});
  ObjectNames names = Open(OpenInMemory(bytes, kHuge));
  EXPECT_FALSE(names.RegionAt(kCode));
  EXPECT_THAT(names.problems(), ElementsAre(HasSubstr("has over 4096 sections")));
}

TEST_F(LimitsTest, TooManySymbolsAreRefused) {
  limits_.symbol_bytes = 1 << 20;
  ObjectNames fitting = Open(WithFunctions(10'000));
  EXPECT_EQ(fitting.RegionAt({kCode.value + 9999}).value().name, "f");
  ObjectNames names = Open(WithFunctions(50'000));
  EXPECT_FALSE(names.RegionAt(kCode));
  EXPECT_THAT(names.problems(), ElementsAre(HasSubstr("would take over 1 MiB")));
}

TEST_F(LimitsTest, HugeNamesAreCut) {
  ElfWriter writer;
  writer.AddCode(kCode.value, "\xc3\xc3");
  writer.AddFunctions({{{0x1000, 0x1001}, std::string(1 << 20, 'x')},
                       {{0x1001, 0x1002}, "f" + Repeated(".cold", 3000)}});
  ObjectNames names = Open(writer);
  EXPECT_EQ(names.RegionAt(kCode).value().name, std::string(4096, 'x') + "...");
  EXPECT_LT(names.RegionAt({0x1001}).value().clone_suffix.size(), 4200);
}

TEST_F(LimitsTest, ASectionThatExpandsBeyondTheLimitIsNotExpanded) {
  limits_.dwarf_bytes = 1 << 20;
  ElfWriter writer = WithFunctions();
  writer.Add(".debug_info", Raw(Elf64_Chdr{.ch_type = ELFCOMPRESS_ZLIB, .ch_size = 4 << 20}),
             {.sh_type = SHT_PROGBITS, .sh_flags = SHF_COMPRESSED});
  ObjectNames names = Open(writer);
  ExpectOnlyTheSymbol(names, "would take over 1 MiB");
}

TEST_F(LimitsTest, UnitsThatShareManyAbbreviationsCountThemEach) {
  limits_.dwarf_bytes = 8 << 20;
  ObjectNames names = OpenDwarf(Repeated(Abbreviation(2, DW_TAG_variable, false, ""), 20'000) +
                                    Abbreviation(1, DW_TAG_compile_unit, false, ""),
                                Repeated(Unit("\x01"), 1000));
  ExpectOnlyTheSymbol(names, "would take over 8 MiB");
}

TEST_F(LimitsTest, AnAbbreviationWithEndlessAttributesIsCorrupt) {
  const std::string flags = Repeated({DW_AT_external, DW_FORM_flag_present}, 1000);
  ObjectNames names = OpenDwarf(Abbreviation(1, DW_TAG_compile_unit, false, flags), Unit("\x01"));
  ExpectOnlyTheSymbol(names, "corrupt");
}

TEST_F(LimitsTest, UnitsThatShareALongListRunOutOfTimeAndStayThatWay) {
  limits_.cpu_time = 30ms;
  // Ten billion ranges in all, none of which is kept.
  ObjectNames names =
      OpenDwarf(Abbreviation(1, DW_TAG_compile_unit, false, {DW_AT_ranges, DW_FORM_sec_offset}),
                Repeated(Unit("\x01\0\0\0\0"s), 20'000),
                Repeated(Raw(std::array<uint64_t, 2>{1, 2}), 500'000) + std::string(16, '\0'));
  ExpectOnlyTheSymbol(names, "took over 30 ms of CPU time");
  EXPECT_FALSE(names.Refresh());
  ExpectOnlyTheSymbol(names, "took over 30 ms of CPU time");
}

TEST_F(LimitsTest, ReferencesThatFormACycleEnd) {
  const std::string origin = {DW_AT_abstract_origin, DW_FORM_ref1};
  // The function starts at offset 21 and the call inside it at 32. Each is the other's origin.
  ObjectNames names =
      OpenDwarf(Abbreviation(1, DW_TAG_compile_unit, true, kHasCode) +
                    Abbreviation(2, DW_TAG_subprogram, true, kHasCode + origin) +
                    Abbreviation(3, DW_TAG_inlined_subroutine, false, kHasCode + origin),
                Unit('\x01' + kTheCode + '\x02' + kTheCode + char{32} + '\x03' + kTheCode +
                     char{21} + "\0\0"s));
  EXPECT_THAT(names.FramesAt(kCode), ElementsAre(SourceFrame{.function = "f"}));
}

TEST_F(LimitsTest, ScopesThatNestWithoutEndAreCorrupt) {
  ObjectNames names = OpenDwarf(Abbreviation(1, DW_TAG_compile_unit, true, kHasCode) +
                                    Abbreviation(2, DW_TAG_namespace, true, ""),
                                Unit('\x01' + kTheCode + std::string(100'000, '\x02')));
  ExpectOnlyTheSymbol(names, "corrupt");
}

TEST_F(LimitsTest, ListingUnwindEntriesStopsIfEachParsesItsCommonEntryAgain) {
  std::string entries = Raw(std::array<uint32_t, 3>{8, 0, 0xff});
  while (entries.size() < 1 << 20) {
    entries += Raw(std::array<uint32_t, 3>{8, static_cast<uint32_t>(entries.size() + 4)});
  }
  // A sound pair, which comes too late.
  const std::string sound = "\x0d\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x03"s +
                            "\x0d\0\0\0\x15\0\0\0\0\x10\0\0\x01\0\0\0\0"s;
  const auto covers_code = [](const std::string& bytes) {
    FrameTable table({reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()}, {});
    return table.EntryAt(kCode).has_value();
  };
  EXPECT_TRUE(covers_code(entries.substr(0, 1200) + sound));
  EXPECT_FALSE(covers_code(entries + sound));
}

TEST_F(LimitsTest, TheLargestFileGivesWayAndIsReadAgainWhenItIsNeeded) {
  limits_.total_bytes = 300'000;
  ObjectNames large = Open(WithFunctions(10'000));
  ObjectNames small = Open(WithFunctions(4000));
  large.RegionAt(kCode);
  EXPECT_GT(pool_->bytes(), 240'000);
  small.RegionAt(kCode);
  EXPECT_LT(pool_->bytes(), 100'000);
  EXPECT_EQ(large.RegionAt(kCode).value().name, "f");
  EXPECT_THAT(large.problems(), IsEmpty());

  // That was its second eviction, so it has to make do with less until the next fetch.
  EXPECT_FALSE(large.RegionAt(kCode));
  EXPECT_THAT(large.problems(), Contains(HasSubstr("some functions have no name")));
  EXPECT_EQ(small.RegionAt(kCode).value().name, "f");
  EXPECT_TRUE(large.Refresh());
  EXPECT_EQ(large.RegionAt(kCode).value().name, "f");
  EXPECT_THAT(large.problems(), IsEmpty());
}

TEST_F(LimitsTest, ThousandsOfFilesKeepWithinTheTotalAndAllHaveNames) {
  limits_.total_bytes = 100'000;
  pool_ = std::make_shared<NamesPool>(limits_);
  const auto file = OpenInMemory(WithFunctions(100).Finish());
  std::deque<ObjectNames> all;
  for (int i = 0; i < 3000; ++i) {
    ASSERT_EQ(all.emplace_back(file, nullptr, pool_).RegionAt(kCode).value().name, "f");
    ASSERT_LE(pool_->bytes(), limits_.total_bytes);
  }
  EXPECT_GT(pool_->bytes(), limits_.total_bytes / 2);
  all.clear();
  EXPECT_EQ(pool_->bytes(), 0);
}

TEST_F(LimitsTest, DwarfIsDroppedAtRestAndGivesTheSameAnswersLater) {
  const std::vector<uint64_t> addresses = AddressesIn(FixturePath("gcc_dwarf5"), 40);
  ObjectNames names = Open(OpenObject(FixturePath("gcc_dwarf5")));
  const std::vector<Chain> expected = ChainsAt(names, addresses);
  for (int round = 0; round < 3; ++round) {
    EXPECT_GT(pool_->bytes(), 0);
    pool_->Rest();
    EXPECT_EQ(pool_->bytes(), 0);
    EXPECT_EQ(ChainsAt(names, addresses), expected);
  }
}

TEST_F(LimitsTest, ThreadsThatEvictOneAnothersDwarfGetTheSameAnswers) {
  const auto file = OpenObject(FixturePath("gcc_dwarf5"));
  const std::vector<uint64_t> addresses = AddressesIn(FixturePath("gcc_dwarf5"), 40);
  ObjectNames alone = Open(file);
  const std::vector<Chain> expected = ChainsAt(alone, addresses);
  const auto tight = std::make_shared<NamesPool>(NamingLimits{.total_bytes = pool_->bytes()});
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (int thread = 0; thread < 3; ++thread) {
    threads.emplace_back([&] {
      ObjectNames names(file, nullptr, tight);
      for (size_t i = 0; i < addresses.size(); ++i) {
        names.Refresh();
        const Chain chain = names.FramesAt({addresses[i]});
        EXPECT_TRUE(chain == expected[i] || (chain.empty() && !names.problems().empty()));
      }
    });
  }
}

}  // namespace
}  // namespace profd::testing
