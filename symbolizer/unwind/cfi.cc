#include "symbolizer/unwind/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <utility>

namespace profd {
namespace {

// More than this would hold up sampling while libdw reads it.
constexpr uint64_t kMostDebugBytes = uint64_t{64} << 20;

bool HasAffordableDebugFrame(Elf* elf) {
  size_t names = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return false;
  bool found = false;
  uint64_t bytes = 0;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr) return false;
    const char* name = elf_strptr(elf, names, header.sh_name);
    if (name == nullptr || !std::string_view(name).starts_with(".debug_")) continue;
    found |= std::string_view(name) == ".debug_frame";
    // Compressed sections grow about fourfold, and cost far more to read.
    bytes +=
        std::min(header.sh_size, kMostDebugBytes) * (header.sh_flags & SHF_COMPRESSED ? 16 : 1);
  }
  return found && bytes < kMostDebugBytes;
}

// libdw takes call frame information only from an ELF file, so this makes the smallest one.
std::vector<char> WrapInElf(Bytes eh_frame, FileAddress address) {
  struct Head {
    Elf64_Ehdr file;
    Elf64_Shdr none, names, frames;
    std::array<char, 16> name_text;
  };
  const Head head{
      .file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
               .e_type = ET_DYN,
               .e_machine = EM_X86_64,
               .e_version = EV_CURRENT,
               .e_shoff = offsetof(Head, none),
               .e_ehsize = sizeof(Elf64_Ehdr),
               .e_shentsize = sizeof(Elf64_Shdr),
               .e_shnum = 3,
               .e_shstrndx = 1},
      .names = {.sh_type = SHT_STRTAB,
                .sh_offset = offsetof(Head, name_text),
                .sh_size = sizeof(Head::name_text)},
      .frames = {.sh_name = 1,
                 .sh_type = SHT_PROGBITS,
                 .sh_addr = address.value,
                 .sh_offset = sizeof(Head),
                 .sh_size = eh_frame.size()},
      .name_text = {"\0.eh_frame"}};
  std::vector<char> image(sizeof(head) + eh_frame.size());
  std::memcpy(image.data(), &head, sizeof(head));
  std::ranges::copy(eh_frame, image.begin() + sizeof(head));
  return image;
}

Expression Copy(const Dwarf_Op* operations, size_t count) {
  Expression expression;
  for (const Dwarf_Op& operation : std::span(operations, count)) {
    expression.push_back({operation.atom, operation.number, operation.number2, operation.offset});
  }
  return expression;
}

// libdw gives a location: an address, unless it ends in DW_OP_stack_value or names a register.
GeneralRule::RegisterRule FromLocation(Register name, Expression location) {
  if (location.back().code == DW_OP_stack_value) {
    location.pop_back();
    return {name, /*is_address=*/false, std::move(location)};
  }
  if (location.size() == 1 && location[0].code == DW_OP_regx) {
    return {name, /*is_address=*/false, {{DW_OP_bregx, location[0].first}}};
  }
  return {name, /*is_address=*/true, std::move(location)};
}

// N, if the location is "CFA + N".
std::optional<int64_t> OffsetFromCfa(std::span<const Dwarf_Op> location) {
  if (location.size() != 2 || location[0].atom != DW_OP_call_frame_cfa ||
      location[1].atom != DW_OP_plus_uconst) {
    return std::nullopt;
  }
  return static_cast<int64_t>(location[1].number);
}

// One decoded row.
class Row {
 public:
  explicit Row(Dwarf_Frame* frame) : frame_(frame, &free) {
    Dwarf_Op* operations = nullptr;
    size_t count = 0;
    if (dwarf_frame_info(frame, nullptr, nullptr, &is_signal_frame_) == kProgramCounter &&
        dwarf_frame_cfa(frame, &operations, &count) == 0) {
      cfa_ = {operations, count};
    }
  }

  std::variant<Rule, GeneralRule> ToRule() {
    if (cfa_.empty()) return Rule{};
    if (IsUndefined(kProgramCounter)) return Rule{.kind = Rule::Kind::kOutermost};
    if (const std::optional<Rule> rule = ToOffsetRule()) return *rule;
    GeneralRule rule{.cfa = Copy(cfa_.data(), cfa_.size()), .is_signal_frame = is_signal_frame_};
    for (int name = 0; name < kRegisterCount; ++name) {
      const std::span<const Dwarf_Op> location = Location(name);
      if (location.empty()) continue;
      rule.registers.push_back(
          FromLocation(static_cast<Register>(name), Copy(location.data(), location.size())));
    }
    return rule;
  }

 private:
  std::optional<Rule> ToOffsetRule() {
    const auto offset = static_cast<int64_t>(cfa_[0].number2);
    if (is_signal_frame_ || cfa_.size() != 1 || cfa_[0].atom != DW_OP_bregx ||
        cfa_[0].number >= kRegisterCount || !std::in_range<int32_t>(offset) ||
        OffsetFromCfa(Location(kProgramCounter)) != -8 || !IsCfa(Location(kStackPointer))) {
      return std::nullopt;
    }
    Rule rule{.kind = Rule::Kind::kOffset,
              .base = static_cast<Register>(cfa_[0].number),
              .offset = static_cast<int32_t>(offset)};
    for (size_t i = 0; i < kCalleeSaved.size(); ++i) {
      const std::span<const Dwarf_Op> location = Location(kCalleeSaved[i]);
      if (location.empty()) continue;
      const int64_t slot = OffsetFromCfa(location).value_or(0);
      if (slot == 0 || slot % 8 != 0 || !std::in_range<int8_t>(slot / 8)) return std::nullopt;
      rule.saved[i] = static_cast<int8_t>(slot / 8);
    }
    return rule;
  }

  // The default for the stack pointer. longjmp and setcontext give it a rule of its own.
  static bool IsCfa(std::span<const Dwarf_Op> location) {
    return location.empty() || (location.size() == 2 && location[0].atom == DW_OP_call_frame_cfa &&
                                location[1].atom == DW_OP_stack_value);
  }

  // Valid until the next call. Empty for "same value" and "undefined" alike: libdw 0.188 calls rbx
  // undefined wherever a function leaves it alone.
  std::span<const Dwarf_Op> Location(int name) {
    Dwarf_Op* operations = nullptr;
    size_t count = 0;
    if (dwarf_frame_register(frame_.get(), name, scratch_.data(), &operations, &count) != 0) {
      return {};
    }
    return {operations, count};
  }

  bool IsUndefined(int name) {
    const std::span<const Dwarf_Op> location = Location(name);
    return location.empty() && location.data() == scratch_.data();
  }

  std::unique_ptr<Dwarf_Frame, decltype(&free)> frame_;
  std::span<const Dwarf_Op> cfa_;
  bool is_signal_frame_ = false;
  std::array<Dwarf_Op, 3> scratch_{};
};

}  // namespace

Cfi::Cfi(const ObjectFile& file) : elf_(file.OpenElf()) {
  if (elf_ != nullptr) eh_frame_ = dwarf_getcfi_elf(elf_.get());
}

Cfi::Cfi(Bytes eh_frame, FileAddress address) : image_(WrapInElf(eh_frame, address)) {
  elf_version(EV_CURRENT);
  elf_.reset(elf_memory(image_.data(), image_.size()));
  if (elf_ != nullptr) eh_frame_ = dwarf_getcfi_elf(elf_.get());
}

Cfi::~Cfi() {
  dwarf_cfi_end(eh_frame_);
  dwarf_end(dwarf_);
}

Dwarf_Frame* Cfi::Decode(FileAddress address) {
  Dwarf_Frame* frame = nullptr;
  if (dwarf_cfi_addrframe(eh_frame_, address.value, &frame) != 0 &&
      dwarf_cfi_addrframe(DebugFrame(), address.value, &frame) != 0) {
    return nullptr;
  }
  return frame;
}

std::variant<Rule, GeneralRule> Cfi::RowAt(FileAddress address) {
  Dwarf_Frame* frame = Decode(address);
  return frame != nullptr ? Row(frame).ToRule() : Rule{};
}

// Going back row by row, only the prologue has one in which just the frame pointer is pushed.
std::optional<FileAddress> Cfi::WhereFramePointerIsSet(FileAddress address) {
  constexpr int kMostRows = 256;
  for (int rows = 0; rows < kMostRows; ++rows) {
    Dwarf_Frame* frame = Decode(address);
    if (frame == nullptr) break;
    AddressRange range;
    dwarf_frame_info(frame, &range.start, &range.end, nullptr);
    const std::variant<Rule, GeneralRule> row = Row(frame).ToRule();
    const Rule* rule = std::get_if<Rule>(&row);
    if (rule == nullptr || rule->kind != Rule::Kind::kOffset) break;
    if (rule->base == kStackPointer && rule->offset == kFramePointerStep.offset) {
      if (rule->saved != kFramePointerStep.saved) break;
      return FileAddress{range.end};
    }
    if (rule->base == kStackPointer && rule->offset > kFramePointerStep.offset) break;
    address.value = range.start - 1;
  }
  return std::nullopt;
}

Dwarf_CFI* Cfi::DebugFrame() {
  if (!std::exchange(looked_for_debug_frame_, true) && HasAffordableDebugFrame(elf_.get())) {
    dwarf_ = dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr);
  }
  return dwarf_getcfi(dwarf_);
}

}  // namespace profd
