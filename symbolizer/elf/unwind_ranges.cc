#include "symbolizer/elf/unwind_ranges.h"

#include <absl/container/flat_hash_map.h>
#include <dwarf.h>
#include <elfutils/libdw.h>

#include <array>

#include "symbolizer/elf/leb128.h"

namespace profd {
namespace {

constexpr uint8_t kFormatBits = 0x0f;
constexpr uint8_t kBaseBits = 0xf0;

std::optional<uint64_t> ReadEncoded(ByteReader& reader, uint8_t encoding) {
  switch (encoding & kFormatBits) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
      return reader.Read<uint64_t>();
    case DW_EH_PE_udata4:
      return reader.Read<uint32_t>();
    case DW_EH_PE_sdata4:
      return reader.Read<int32_t>();
    case DW_EH_PE_udata2:
      return reader.Read<uint16_t>();
    case DW_EH_PE_sdata2:
      return reader.Read<int16_t>();
    case DW_EH_PE_uleb128:
      return ReadUleb128(reader);
    case DW_EH_PE_sleb128:
      return ReadSleb128(reader);
    default:
      return std::nullopt;
  }
}

// How the FDEs that use this CIE write their addresses.
uint8_t AddressEncodingOf(const Dwarf_CIE& cie) {
  ByteReader data({cie.augmentation_data, cie.augmentation_data_size});
  for (const char letter : std::string_view(cie.augmentation)) {
    if (letter == 'R') return data.Read<uint8_t>();
    if (letter == 'L') data.Read<uint8_t>();
    if (letter == 'P') ReadEncoded(data, data.Read<uint8_t>());
  }
  return DW_EH_PE_absptr;
}

// `position` is the address of the FDE's own first field.
std::optional<AddressRange> RangeOf(const Dwarf_FDE& fde, uint8_t encoding, uint64_t position) {
  ByteReader reader({fde.start, fde.end});
  std::optional<uint64_t> start = ReadEncoded(reader, encoding);
  const std::optional<uint64_t> size = ReadEncoded(reader, encoding);
  const int base = encoding & kBaseBits;
  if (!start || !reader.ok() || (base != DW_EH_PE_pcrel && base != DW_EH_PE_absptr)) {
    return std::nullopt;
  }
  if (base == DW_EH_PE_pcrel) *start += position;
  return AddressRange{*start, *start + *size};
}

}  // namespace

RangeSet ReadUnwindRanges(const ObjectFile& file, Problems& problems) {
  const Section* section = file.FindSection(".eh_frame");
  if (section == nullptr) return {};
  absl::StatusOr<std::vector<uint8_t>> bytes = file.Read(*section);
  if (!problems.Check(bytes.status())) return {};

  constexpr std::array<unsigned char, EI_NIDENT> kIdent = {0, 0, 0, 0, ELFCLASS64, ELFDATA2LSB};
  Elf_Data data{.d_buf = bytes->data(), .d_type = ELF_T_BYTE, .d_size = bytes->size()};
  absl::flat_hash_map<Dwarf_Off, uint8_t> encodings;
  std::vector<RangeSet::Entry> ranges;
  bool is_corrupt = false;
  for (Dwarf_Off offset = 0, next = 0;; offset = next) {
    Dwarf_CFI_Entry entry;
    const int result = dwarf_next_cfi(kIdent.data(), &data, true, offset, &next, &entry);
    is_corrupt |= result < 0;
    if (result > 0 || next <= offset) break;
    if (result < 0) continue;
    if (dwarf_cfi_cie_p(&entry)) {
      encodings[offset] = AddressEncodingOf(entry.cie);
      continue;
    }
    const auto encoding = encodings.find(entry.fde.CIE_pointer);
    const uint64_t position = section->header.sh_addr + (entry.fde.start - bytes->data());
    const std::optional<AddressRange> range =
        encoding == encodings.end() ? std::nullopt : RangeOf(entry.fde, encoding->second, position);
    is_corrupt |= !range;
    if (range && range->start != 0) ranges.push_back({*range});
  }
  if (is_corrupt) problems.Add(".eh_frame of " + file.path() + " is corrupt in part");
  return RangeSet(ranges);
}

}  // namespace profd
