#include "symbolizer/elf/dwarf/reader/unit_header.h"

#include <dwarf.h>

#include "symbolizer/elf/parsing/leb128.h"

namespace profd {
namespace {

constexpr int kMaxAttributes = 128;
// libdw reads no more bytes than this as one number.
constexpr size_t kLongestNumber = 10;

// Reads numbers as libdw does. It fails where the two could part ways.
struct NumberReader {
  uint32_t Next() {
    const size_t before = bytes.remaining();
    const auto number = static_cast<uint32_t>(ReadUleb128(bytes));
    ok &= before - bytes.remaining() <= kLongestNumber;
    return number;
  }

  ByteReader bytes;
  bool ok = true;
};

// Consumes the header of a unit, and returns the offset of its abbreviations.
uint64_t ReadHeader(ByteReader& reader) {
  bool is_64_bit = false;
  ReadInitialLength(reader, is_64_bit);
  const bool has_type = reader.Read<uint16_t>() >= 5;
  const uint8_t type = has_type ? reader.Read<uint8_t>() : uint8_t{DW_UT_compile};
  // The size of an address comes before or after.
  reader.Take(has_type ? 1 : 0);
  const uint64_t offset = ReadOffset(reader, is_64_bit);
  reader.Take(has_type ? 0 : 1);
  const bool is_type = type == DW_UT_type || type == DW_UT_split_type;
  if (is_type || type == DW_UT_skeleton || type == DW_UT_split_compile) reader.Read<uint64_t>();
  if (is_type) ReadOffset(reader, is_64_bit);
  return offset;
}

bool SkipAttributes(NumberReader& table) {
  for (int count = 0; count <= kMaxAttributes; ++count) {
    const uint32_t name = table.Next();
    const uint32_t form = table.Next();
    if (form == DW_FORM_implicit_const) table.Next();
    if (name == 0 && form == 0) return table.ok;
  }
  return false;
}

}  // namespace

std::optional<uint64_t> CountAbbreviations(Bytes unit, UnitPart part, Bytes debug_abbrev) {
  NumberReader header{ByteReader(unit)};
  NumberReader table{ByteReader(debug_abbrev)};
  table.bytes.Take(ReadHeader(header.bytes));
  const uint32_t first_code = header.Next();
  if (!header.ok) return std::nullopt;
  uint64_t count = 0;
  while (ByteReader(table.bytes).Read<uint8_t>() != 0) {
    const uint32_t code = table.Next();
    table.Next();         // The tag.
    table.bytes.Take(1);  // Whether it has children.
    if (!SkipAttributes(table)) return std::nullopt;
    ++count;
    if (part == UnitPart::kFirstDie && code == first_code) break;
  }
  return count;
}

uint64_t ReadInitialLength(ByteReader& reader, bool& is_64_bit) {
  const auto length = reader.Read<uint32_t>();
  is_64_bit = length == UINT32_MAX;
  return is_64_bit ? reader.Read<uint64_t>() : length;
}

}  // namespace profd
