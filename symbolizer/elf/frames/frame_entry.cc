#include "symbolizer/elf/frames/frame_entry.h"

#include <dwarf.h>

#include "symbolizer/elf/parsing/leb128.h"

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

}  // namespace

std::optional<EntryHeader> EntryHeader::Parse(Bytes bytes, uint64_t offset, FrameFormat format) {
  ByteReader reader(bytes);
  const auto position = [&] { return offset + (bytes.size() - reader.remaining()); };
  uint64_t length = reader.Read<uint32_t>();
  const bool is_wide = length == UINT32_MAX;
  if (is_wide) length = reader.Read<uint64_t>();
  const uint64_t id_position = position();
  const uint64_t id = is_wide ? reader.Read<uint64_t>() : reader.Read<uint32_t>();
  EntryHeader header{.body = {position(), id_position + length}};
  if (!reader.ok() || header.body.empty()) return std::nullopt;
  if (format == FrameFormat::kEhFrame) {
    if (id != 0) header.common = id_position - id;
  } else if (id != (is_wide ? UINT64_MAX : UINT32_MAX)) {
    header.common = id;
  }
  return header;
}

std::optional<CommonEntry> CommonEntry::Parse(Bytes body) {
  ByteReader reader(body);
  const auto version = reader.Read<uint8_t>();
  const std::string_view augmentation = reader.ReadString();
  if (version != 1 && version != 3 && version != 4) return std::nullopt;
  // The sizes of an address and of a segment selector.
  if (version == 4 && reader.Read<uint16_t>() != sizeof(uint64_t)) return std::nullopt;
  CommonEntry entry{.code_alignment = ReadUleb128(reader),
                    .data_alignment = ReadSleb128(reader),
                    .return_register = version == 1 ? reader.Read<uint8_t>() : ReadUleb128(reader),
                    .has_augmentation_data = augmentation.starts_with('z')};
  ByteReader data(reader.Take(entry.has_augmentation_data ? ReadUleb128(reader) : 0));
  for (const char letter : augmentation.substr(entry.has_augmentation_data ? 1 : 0)) {
    if (letter == 'R') {
      entry.address_encoding = data.Read<uint8_t>();
    } else if (letter == 'L') {
      data.Read<uint8_t>();
    } else if (letter == 'S') {
      entry.is_signal_frame = true;
    } else if (letter != 'P' || !ReadEncoded(data, data.Read<uint8_t>())) {
      return std::nullopt;
    }
  }
  if (!reader.ok() || !data.ok()) return std::nullopt;
  const Bytes instructions = reader.Take(reader.remaining());
  entry.instructions.assign(instructions.begin(), instructions.end());
  return entry;
}

std::optional<FrameEntry> FrameEntry::Parse(Bytes body, uint64_t body_address,
                                            const CommonEntry& common) {
  ByteReader reader(body);
  const std::optional<uint64_t> start = ReadEncoded(reader, common.address_encoding);
  const std::optional<uint64_t> size = ReadEncoded(reader, common.address_encoding);
  if (common.has_augmentation_data) reader.Take(ReadUleb128(reader));
  const int base = common.address_encoding & kBaseBits;
  if (!start || !size || !reader.ok() || (base != DW_EH_PE_pcrel && base != DW_EH_PE_absptr)) {
    return std::nullopt;
  }
  const uint64_t first = *start + (base == DW_EH_PE_pcrel ? body_address : 0);
  return FrameEntry{{first, first + *size}, &common, reader.Take(reader.remaining())};
}

}  // namespace profd
