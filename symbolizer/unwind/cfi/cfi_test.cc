#include "symbolizer/unwind/cfi/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gtest/gtest.h>

#include <random>

namespace profd {
namespace {

// libdw's view of one row, reduced to what a Rule can hold.
std::optional<Rule> RuleByLibdw(Dwarf_CFI* table, uint64_t address) {
  Dwarf_Frame* decoded = nullptr;
  if (dwarf_cfi_addrframe(table, address, &decoded) != 0) return Rule{};
  const std::unique_ptr<Dwarf_Frame, decltype(&free)> frame(decoded, free);
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  std::array<Dwarf_Op, 3> scratch{};
  const auto slot_of = [&](Register name) -> std::optional<int64_t> {
    dwarf_frame_register(decoded, name, scratch.data(), &operations, &count);
    if (count == 0) return 0;
    if (count != 2 || operations[1].atom != DW_OP_plus_uconst) return std::nullopt;
    return static_cast<int64_t>(operations[1].number) / 8;
  };
  if (slot_of(kProgramCounter) == 0) return Rule{.kind = Rule::Kind::kOutermost};
  if (slot_of(kProgramCounter) != -1) return std::nullopt;
  if (dwarf_frame_cfa(decoded, &operations, &count) != 0 || count != 1) return std::nullopt;
  Rule rule{.kind = Rule::Kind::kOffset,
            .base = static_cast<Register>(operations->number),
            .offset = static_cast<int32_t>(operations->number2)};
  for (size_t i = 0; i < kCalleeSaved.size(); ++i) {
    const std::optional<int64_t> slot = slot_of(kCalleeSaved[i]);
    if (!slot || !std::in_range<int8_t>(*slot)) return std::nullopt;
    rule.saved[i] = static_cast<int8_t>(*slot);
  }
  return rule;
}

class CfiTest : public ::testing::TestWithParam<const char*> {};

TEST_P(CfiTest, AgreesWithLibdw) {
  const auto file =
      ObjectFile::Open(ScopedFd(open(GetParam(), O_RDONLY | O_CLOEXEC)), "", nullptr).value();
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(
      elf_begin(file->source().fd(), ELF_C_READ, nullptr), elf_end);
  const std::unique_ptr<Dwarf_CFI, decltype(&dwarf_cfi_end)> oracle(dwarf_getcfi_elf(elf.get()),
                                                                    dwarf_cfi_end);
  const AddressRange text = file->FindSection(".text")->addresses();
  Cfi cfi(*file);
  std::mt19937_64 random(1);
  int plain_rows = 0;
  for (int i = 0; i < 20'000; ++i) {
    const uint64_t address = text.start + random() % text.size();
    const std::optional<Rule> expected = RuleByLibdw(oracle.get(), address);
    const std::variant<Rule, GeneralRule> row = cfi.RowAt({address});
    if (const Rule* rule = std::get_if<Rule>(&row)) {
      ASSERT_EQ(*rule, expected) << std::hex << address;
      plain_rows += rule->kind == Rule::Kind::kOffset;
    }
  }
  EXPECT_GT(plain_rows, 15'000);
}

INSTANTIATE_TEST_SUITE_P(, CfiTest,
                         ::testing::Values("/lib/x86_64-linux-gnu/libc.so.6",
                                           "/lib/x86_64-linux-gnu/libstdc++.so.6",
                                           "/lib/x86_64-linux-gnu/libcrypto.so.3",
                                           "/proc/self/exe"));

// A CIE with the usual start, and one FDE for the code at [0x1000, 0x1100).
Cfi WithInstructions(const std::vector<uint8_t>& instructions) {
  std::vector<uint8_t> bytes = {
      14, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, 16, DW_CFA_def_cfa, 7, 8, DW_CFA_offset | 16, 1};
  const auto add = [&](auto value) {
    const auto* start = reinterpret_cast<const uint8_t*>(&value);
    bytes.insert(bytes.end(), start, start + sizeof(value));
  };
  add(static_cast<uint32_t>(20 + instructions.size()));
  add(uint32_t{22});
  add(uint64_t{0x1000});
  add(uint64_t{0x100});
  bytes.insert(bytes.end(), instructions.begin(), instructions.end());
  return {bytes, {}};
}

Rule PlainRow(Cfi cfi, uint64_t address) { return std::get<Rule>(cfi.RowAt({address})); }

TEST(FrameProgram, ARowStartsAtItsAdvance) {
  const std::vector<uint8_t> push = {DW_CFA_advance_loc | 4, DW_CFA_def_cfa_offset, 16};
  EXPECT_EQ(PlainRow(WithInstructions(push), 0x1003).offset, 8);
  EXPECT_EQ(PlainRow(WithInstructions(push), 0x1004).offset, 16);
  EXPECT_EQ(PlainRow(WithInstructions(push), 0x1100), Rule{});
}

TEST(FrameProgram, NonsenseGivesNoRule) {
  EXPECT_EQ(PlainRow(WithInstructions({DW_CFA_restore_state}), 0x1000), Rule{});
  EXPECT_EQ(PlainRow(WithInstructions({DW_CFA_def_cfa_offset}), 0x1000), Rule{});
  EXPECT_EQ(PlainRow(WithInstructions({DW_CFA_high_user, 0}), 0x1000), Rule{});
  EXPECT_EQ(PlainRow(WithInstructions(std::vector<uint8_t>(99, DW_CFA_remember_state)), 0x1000),
            Rule{});
  EXPECT_EQ(PlainRow(WithInstructions(std::vector<uint8_t>(1 << 20, DW_CFA_nop)), 0x1000), Rule{});
}

}  // namespace
}  // namespace profd
