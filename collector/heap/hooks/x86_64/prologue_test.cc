#include "collector/heap/hooks/prologue.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <deque>
#include <map>
#include <random>

#include "arch/x86_64/assembler.h"
#include "base/io/file.h"
#include "base/io/scoped_mmap.h"
#include "collector/heap/hooks/trampoline.h"

namespace profd {
namespace {

constexpr VirtualAddress kBase = 0x7f00'0000'0000;

std::vector<uint8_t> FromHex(std::string digits) {
  std::erase(digits, ' ');
  const std::string raw = absl::HexStringToBytes(digits);
  return {raw.begin(), raw.end()};
}

class Code {
 public:
  // `size` is that of the function, without its padding.
  explicit Code(const std::string& hex, std::optional<uint64_t> size = {}, uint64_t address = 0) {
    bytes_ = FromHex(hex);
    function = {kBase + address, size.value_or(bytes_.size()), bytes_};
  }

  absl::StatusOr<PatchSite> Site() const { return FindPatchSite(function); }
  std::vector<OneByteSite> OneByteSites() const { return FindOneByteSites(function); }
  absl::StatusOr<PatchSite> ParkedSite() const { return FindParkedSite(function); }

  FunctionCode function;

 private:
  std::vector<uint8_t> bytes_;
};

std::string Hex(Bytes bytes) {
  return absl::BytesToHexString({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

TEST(PrologueTest, ReplacesALaterInstructionAndUndoesThoseBefore) {
  // push %r12; push %rbx; mov %rdi,%rbx; sub $16,%rsp; cmpb $0,x(%rip); ret
  const PatchSite site = *Code("4154 53 4889fb 4883ec10 803d0000000000 c3").Site();
  EXPECT_EQ(site.offset, 10U);
  EXPECT_EQ(site.resume, 17U);
  EXPECT_FALSE(site.padding);
  // add $16,%rsp; pop %rbx; pop %r12
  EXPECT_EQ(Hex(site.undo), "4883c4105b415c");
}

TEST(PrologueTest, KeepsTheBranchTargetMarker) {
  EXPECT_EQ(Code("f30f1efa b801000000 c3").Site()->offset, 4U);
}

TEST(PrologueTest, UsesPaddingOnlyIfNothingRunsThroughIt) {
  // mov %rsi,%rdi, then ret or nothing.
  EXPECT_EQ(Code("4889f7 c3 0f1f440000", 4).Site()->padding, 4);
  EXPECT_FALSE(Code("4889f7 0f1f440000", 3).Site().ok());
  EXPECT_FALSE(Code("4889f7 c3 b801000000", 4).Site().ok());
  EXPECT_FALSE(Code("4889f7 c3 0f1f4000", 4).Site().ok());
}

TEST(PrologueTest, UsesThePaddingBeforeAFunction) {
  Code code("4889f7 c3");
  const std::vector<uint8_t> dead = FromHex("c3 660f1f440000");
  code.function.preceding = dead;
  EXPECT_EQ(code.Site()->padding, -5);
  const std::vector<uint8_t> run_through = FromHex("4839d1 660f1f440000");
  code.function.preceding = run_through;
  EXPECT_FALSE(code.Site().ok());
}

TEST(PrologueTest, RecoversAnArgumentFromItsCopyWhileThatLasts) {
  const std::string rest = " b801000000 c3";
  // mov %rsi,%rax; mov %rdx,%rsi, undone by mov %rax,%rsi
  EXPECT_EQ(Hex(Code("4889f0 4889d6" + rest).Site()->undo), "4889c6");
  // The copy is overwritten before or after, or holds half of a pointer.
  EXPECT_FALSE(Code("4889f0 31c0 4889d6" + rest).Site().ok());
  EXPECT_FALSE(Code("4889f0 4889d6 31c0" + rest).Site().ok());
  EXPECT_FALSE(Code("89f8 4889d7" + rest).Site().ok());
}

TEST(PrologueTest, DoesNotPassWhatCannotBeUndone) {
  const std::string rest = " b801000000 c3";
  EXPECT_TRUE(Code("4889f8" + rest).Site().ok());
  for (const std::string start : {
           "4889f7",       // mov %rsi,%rdi loses an argument.
           "4889fb",       // mov %rdi,%rbx loses the caller's register.
           "48ffc2",       // inc %rdx would happen twice.
           "4883c201",     // So would add $1,%rdx.
           "488907",       // mov %rax,(%rdi) writes memory.
           "4883e4f0",     // and $-16,%rsp forgets the stack pointer.
           "4885f6 7405",  // A branch would let calls bypass the hook.
           "ffd0",         // A call could throw.
       }) {
    EXPECT_FALSE(Code(start + rest).Site().ok()) << start;
  }
}

TEST(PrologueTest, LetsOnlyNullFreesBypassTheHook) {
  Code code("4885ff 7405 b801000000 c3");
  EXPECT_FALSE(code.Site().ok());
  code.function.ignored = FunctionCode::kNegative;
  EXPECT_FALSE(code.Site().ok());
  code.function.ignored = FunctionCode::kNull;
  EXPECT_EQ(code.Site()->offset, 5U);
}

TEST(PrologueTest, LetsOnlyImpossibleSizesBypassTheHook) {
  Code code("4885ff 7805 b801000000 c3");
  code.function.ignored = FunctionCode::kNull;
  EXPECT_FALSE(code.Site().ok());
  code.function.ignored = FunctionCode::kNegative;
  EXPECT_EQ(code.Site()->offset, 5U);
}

TEST(OneByteTest, JumpsWhereTheFollowingBytesLead) {
  // push %rbx; mov 0x11223344(%rip),%rax; call *%rax
  const std::vector<OneByteSite> sites = Code("53 488b0544332211 ffd0").OneByteSites();
  std::vector<std::string> jumps;
  jumps.reserve(sites.size());
  for (const OneByteSite& each : sites) jumps.push_back(Hex(each.jump));
  // Those within one instruction come first.
  EXPECT_EQ(jumps, (std::vector<std::string>{"e98b054433", "e905443322", "e9488b0544"}));
  EXPECT_EQ(sites[1].site.offset, 1U);
  EXPECT_EQ(sites[1].jump_offset, 2U);
  EXPECT_EQ(sites[1].landing, kBase + 7 + 0x22334405);
}

TEST(OneByteTest, RedirectsAJumpByItsLastByte) {
  const std::vector<OneByteSite> sites = Code("e900f0ffff").OneByteSites();
  ASSERT_EQ(sites.size(), 254U);
  EXPECT_EQ(sites[0].landing, kBase + 5 + 0xfff000);
  EXPECT_EQ(sites[1].landing, kBase + 5 - 0x1001000);
}

TEST(OneByteTest, ReachesIntoFillerButNotIntoTheNextFunction) {
  EXPECT_FALSE(Code("4889f8 c3 0f1f4000", 4).OneByteSites().empty());
  EXPECT_TRUE(Code("4889f8 c3 b801000000", 4).OneByteSites().empty());
  EXPECT_TRUE(Code("4889f8 c3").OneByteSites().empty());
}

TEST(PrologueTest, RefusesALoopThroughTheSiteOrACall) {
  EXPECT_FALSE(Code("53 b801000000 ebf9").Site().ok());
  EXPECT_FALSE(Code("53 b801000000 ebf9").ParkedSite().ok());
  EXPECT_FALSE(Code("e800000000 c3").ParkedSite().ok());
}

TEST(PrologueTest, CoversSeveralInstructionsOnlyWhileParked) {
  const Code code("4889f7 4889d6 c3");
  EXPECT_FALSE(code.Site().ok());
  EXPECT_EQ(code.ParkedSite()->resume, 6U);
}

TEST(TrampolineTest, MovesRelativeOperandsNearAndFar) {
  // cmpb $0,0x10(%rip)
  const Code code("803d1000000000 c3");
  const auto original_at = [&](VirtualAddress address) {
    const Trampoline trampoline =
        *AssembleTrampoline(code.function, *code.Site(), address, 0, agent::Role::kMalloc);
    return Hex(Bytes(trampoline.code).subspan(trampoline.original - address));
  };
  const uint64_t before =
      AssembleTrampoline(code.function, *code.Site(), 0, 0, agent::Role::kMalloc)->original;
  EXPECT_EQ(original_at(kBase + 0x1000 - before), "803d10f0ffff00e9fbefffff");
  // movabs $target,%r11; cmpb $0,(%r11); jmp *0(%rip)
  EXPECT_EQ(original_at(0x400000), "49bb17000000007f000041803b00ff250000000007000000007f0000");
}

// Random instructions on rax, rcx, rdx, rbx, rbp, rsi and rdi, and then a digest of them all.
std::vector<uint8_t> RandomFunction(std::mt19937& random) {
  constexpr uint8_t kRegisters[] = {0, 1, 2, 3, 5, 6, 7};
  const auto any = [&] { return kRegisters[random() % std::size(kRegisters)]; };
  // push %rbx; push %rbp; mov %rdi,%rbx; mov %rsi,%rbp; xor %eax,%eax
  std::vector<uint8_t> code = FromHex("53 55 4889fb 4889f5 31c0");
  const auto emit = [&](const std::vector<uint8_t>& bytes) {
    std::ranges::copy(bytes, std::back_inserter(code));
  };
  uint8_t depth = 0;
  for (int count = random() % 7; count > 0; --count) {
    const uint8_t operands = 0xc0 | any() << 3 | any();
    const std::vector<uint8_t> choices[] = {
        {0x48, 0x89, operands}, {0x48, 0x89, operands},
        {0x48, 0x01, operands}, {0x48, 0x31, operands},
        {0x48, 0x63, operands}, {0x89, operands},
        {0x48, 0x83, 0xec, 8},  {static_cast<uint8_t>(0x50 | any())}};
    const size_t choice = random() % std::size(choices);
    emit(choices[choice]);
    depth += choice >= 6 ? 8 : 0;
  }
  emit(FromHex("486bc03f 4869c001010000"));  // imul $63,%rax; imul $257,%rax
  for (const uint8_t number : kRegisters) {
    emit({0x48, 0x01, static_cast<uint8_t>(0xc0 | number << 3), 0x48, 0x6b, 0xc0, 31});
  }
  emit({0x48, 0x83, 0xc4, depth, 0x5d, 0x5b, 0xc3});
  return code;
}

TEST(TrampolineTest, RandomFunctionsGiveTheSameResultOnceHooked) {
  using Function = uint64_t (*)(uint64_t, uint64_t, uint64_t, uint64_t);
  // The agent comes first, and the function and its trampoline lie after its flag.
  constexpr uint64_t kFunction = PROFD_HEAP_SHARED;
  constexpr uint64_t kTrampoline = kFunction + 512;
  constexpr uint64_t kSeen = kFunction + 2048;
  const ScopedMmap memory(kFunction + 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1);
  const auto base = reinterpret_cast<VirtualAddress>(memory.data());
  const auto place = [&](uint64_t offset, Bytes bytes) {
    std::ranges::copy(bytes, memory.data() + offset);
  };
  const auto call = [&] {
    constexpr uint64_t kWide = 0x9e3779b97f4a7c15;
    return reinterpret_cast<Function>(base + kFunction)(kWide, 3 * kWide, 5 * kWide, 7 * kWide);
  };
  // Wherever the agent is entered, it slides to: mov %rdi,(%rax); mov %rsi,8(%rax); jmp *%r11
  Assembler stand_in(0);
  stand_in.Emit(std::vector<uint8_t>(PROFD_HEAP_MANIFEST, 0x90));
  stand_in.Set(ZYDIS_REGISTER_RAX, base + kSeen);
  stand_in.Emit(FromHex("488938 48897008 41ffe3"));
  place(0, std::move(stand_in).Finish());
  memory.data()[PROFD_HEAP_ALIVE] = 1;

  std::mt19937 random(1);
  int hooked = 0;
  for (int round = 0; round < 500; ++round) {
    const std::vector<uint8_t> bytes = RandomFunction(random);
    const FunctionCode function{base + kFunction, bytes.size(), bytes};
    place(kFunction, bytes);
    const uint64_t expected = call();
    for (const OneByteSite& each : FindOneByteSites(function)) {
      const Trampoline trampoline =
          *AssembleTrampoline(function, each.site, base + kTrampoline, base, agent::Role::kRealloc);
      place(kTrampoline, trampoline.code);
      // Its landing is not mapped here, so the jump takes the place of the instructions before it.
      place(kFunction, bytes);
      place(kFunction + 1024, Bytes(bytes).first(each.site.offset));
      place(kFunction + 1024 + each.site.offset,
            Jump(function.address + 1024 + each.site.offset, trampoline.entry));
      if (each.site.resume < kJumpSize) continue;
      place(kFunction, Jump(function.address, function.address + 1024));
      place(kSeen, std::vector<uint8_t>(16));
      ASSERT_EQ(call(), expected) << Hex(bytes);
      ASSERT_EQ(Hex({memory.data() + kSeen, 16}), "157c4a7fb979379e3f74df7d2c6da6da") << Hex(bytes);
      ++hooked;
    }
  }
  EXPECT_GT(hooked, 3000);
}

struct Library {
  std::vector<std::string> names;
  std::vector<FunctionCode> functions;
  std::deque<std::vector<uint8_t>> storage;
};

// tests/heap/record_prologues.sh recorded these from Debian's and conda-forge's builds.
std::map<std::string, Library> RecordedLibraries() {
  std::map<std::string, Library> libraries;
  const std::string text = *ReadFile("tests/heap/prologues.txt");
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    const std::vector<std::string> words = absl::StrSplit(line, ' ');
    const std::string& name = words.at(1);
    const bool frees = name.starts_with("_Zd") || name.find("free") != std::string::npos;
    Library& library = libraries[words[0]];
    library.names.push_back(name);
    library.functions.push_back({.address = kBase + std::stoull(words.at(2), nullptr, 16),
                                 .size = std::stoull(words.at(3)),
                                 .bytes = library.storage.emplace_back(FromHex(words.at(4))),
                                 .ignored = frees              ? FunctionCode::kNull
                                            : name == "malloc" ? FunctionCode::kNegative
                                                               : FunctionCode::kNone,
                                 .preceding = library.storage.emplace_back(FromHex(words.at(5)))});
  }
  return libraries;
}

// A process has most of the 2 GiB above its libraries free, but may have mapped all below them.
TEST(PrologueTest, HooksRealBuilds) {
  const std::map<std::string, Library> libraries = RecordedLibraries();
  EXPECT_GE(libraries.size(), 25U);
  int functions = 0;
  int need_hold = 0;
  for (const auto& [label, library] : libraries) {
    const std::vector<absl::StatusOr<PatchSite>> sites = FindPatchSites(library.functions);
    for (size_t i = 0; i < sites.size(); ++i) {
      const FunctionCode& function = library.functions[i];
      const auto fits = [&](const PatchSite& site) {
        return AssembleTrampoline(function, site, kBase - 0x1000, 0, agent::Role::kMalloc)
            .has_value();
      };
      const auto lands_above = [&](const OneByteSite& each) {
        return each.landing > kBase + (16 << 20) && fits(each.site);
      };
      const bool with_one_byte = std::ranges::any_of(FindOneByteSites(function), lands_above);
      ++functions;
      need_hold += !with_one_byte;
      // This one only calls mi_reallocn, and so needs no hook.
      const std::string& name = library.names[i];
      EXPECT_TRUE(with_one_byte || (sites[i].ok() && fits(*sites[i])) || name == "mi_reallocarray")
          << label << " " << name;
    }
  }
  EXPECT_LT(need_hold, functions / 40);
}

}  // namespace
}  // namespace profd
