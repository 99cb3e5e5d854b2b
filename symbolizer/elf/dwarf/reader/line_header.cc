#include "symbolizer/elf/dwarf/reader/line_header.h"

#include <dwarf.h>

#include "symbolizer/elf/parsing/leb128.h"
#include "symbolizer/elf/parsing/lexical_path.h"

namespace profd {
namespace {

// The fields up to and including the header's length, in the longest format.
constexpr uint64_t kMaxPreambleSize = 24;
constexpr uint64_t kMaxFiles = 1 << 20;
constexpr size_t kLongestPath = 4096;

// Reads DWARF 5's self-describing lists of directories and files.
class EntryListReader {
 public:
  EntryListReader(DwarfImage& image, ByteReader& reader, bool is_64_bit)
      : image_(image), reader_(reader), is_64_bit_(is_64_bit) {}

  std::optional<std::vector<LineHeader::File>> ReadList() {
    std::vector<std::pair<uint64_t, uint64_t>> columns(reader_.Read<uint8_t>());
    for (auto& [content, form] : columns) {
      content = ReadUleb128(reader_);
      form = ReadUleb128(reader_);
    }
    const uint64_t count = ReadUleb128(reader_);
    if (count > std::min(kMaxFiles, reader_.remaining())) return std::nullopt;
    std::vector<LineHeader::File> entries(count);
    for (LineHeader::File& entry : entries) {
      for (const auto& [content, form] : columns) {
        const std::optional<Value> value = ReadValue(form);
        if (!value || !reader_.ok() || !image_.budget().MayGoOn()) return std::nullopt;
        if (content == DW_LNCT_path) entry.name = value->text;
        if (content == DW_LNCT_directory_index) entry.directory = value->number;
      }
    }
    return entries;
  }

 private:
  struct Value {
    uint64_t number = 0;
    std::string_view text;
  };

  std::optional<Value> ReadValue(uint64_t form) {
    switch (form) {
      case DW_FORM_string:
        return Value{.text = reader_.ReadString()};
      case DW_FORM_line_strp:
        return ReadStringIn(DwarfSection::kLineStr);
      case DW_FORM_strp:
        return ReadStringIn(DwarfSection::kStr);
      case DW_FORM_udata:
        return Value{ReadUleb128(reader_)};
      case DW_FORM_data1:
        return Value{reader_.Read<uint8_t>()};
      case DW_FORM_data2:
        return Value{reader_.Read<uint16_t>()};
      case DW_FORM_data4:
        return Value{reader_.Read<uint32_t>()};
      case DW_FORM_data8:
        return Value{reader_.Read<uint64_t>()};
      case DW_FORM_data16:
      case DW_FORM_block:
        reader_.Take(form == DW_FORM_block ? ReadUleb128(reader_) : 16);
        return Value{};
      default:
        return std::nullopt;
    }
  }

  Value ReadStringIn(DwarfSection section) {
    return {.text = image_.LoadString(section, ReadOffset(reader_, is_64_bit_))};
  }

  DwarfImage& image_;
  ByteReader& reader_;
  bool is_64_bit_;
};

bool ReadLists(EntryListReader lists, LineHeader& header) {
  const auto directories = lists.ReadList();
  auto files = lists.ReadList();
  if (!directories || !files) return false;
  for (const LineHeader::File& entry : *directories) header.directories.push_back(entry.name);
  header.files = *std::move(files);
  return true;
}

// Before DWARF 5, both lists count from 1 and end with an empty name.
bool ReadOldLists(ByteReader& reader, std::string_view compilation_directory, LineHeader& header) {
  header.directories = {compilation_directory};
  for (auto name = reader.ReadString(); !name.empty(); name = reader.ReadString()) {
    if (header.directories.size() == kMaxFiles) return false;
    header.directories.push_back(name);
  }
  header.files.resize(1);
  for (auto name = reader.ReadString(); !name.empty(); name = reader.ReadString()) {
    if (header.files.size() == kMaxFiles) return false;
    header.files.push_back({name, ReadUleb128(reader)});
    ReadUleb128(reader);  // The time of its last change.
    ReadUleb128(reader);  // Its size.
  }
  return true;
}

}  // namespace

std::optional<LineHeader> LineHeader::Read(DwarfImage& image, uint64_t offset,
                                           std::string_view compilation_directory) {
  const Bytes preamble = image.Load(DwarfSection::kLine, offset, kMaxPreambleSize);
  ByteReader reader(preamble);
  const auto position = [&] { return offset + preamble.size() - reader.remaining(); };
  bool is_64_bit = false;
  const uint64_t table_length = ReadInitialLength(reader, is_64_bit);
  LineHeader header;
  header.program.end = position() + table_length;
  const auto version = reader.Read<uint16_t>();
  if (version >= 5) reader.Take(2);  // The sizes of an address and of a segment selector.
  const uint64_t header_length = ReadOffset(reader, is_64_bit);
  header.program.start = position() + header_length;
  if (!reader.ok() || version < 2 || version > 5 || header_length > table_length ||
      header.program.start > header.program.end) {
    return std::nullopt;
  }

  reader = ByteReader(image.Load(DwarfSection::kLine, position(), header_length));
  header.min_instruction_length = reader.Read<uint8_t>();
  reader.Take(version >= 4 ? 2 : 1);  // Operations per instruction, and the first is_stmt.
  header.line_base = reader.Read<int8_t>();
  header.line_range = reader.Read<uint8_t>();
  header.operand_counts = reader.Take(size_t{reader.Read<uint8_t>()} - 1);
  const bool has_lists = version < 5 ? ReadOldLists(reader, compilation_directory, header)
                                     : ReadLists({image, reader, is_64_bit}, header);
  const size_t entries = header.directories.capacity() + header.files.capacity();
  if (!has_lists || !reader.ok() || header.line_range == 0 ||
      !image.budget().Take(entries * sizeof(File))) {
    return std::nullopt;
  }
  return header;
}

std::string LineHeader::PathOf(uint64_t file_index) const {
  if (file_index >= files.size() || files[file_index].name.empty()) return "";
  const auto& [name, directory] = files[file_index];
  const bool has_directory = directory < directories.size();
  const std::string_view root = has_directory ? directories[0] : "";
  const std::string_view inner = has_directory && directory != 0 ? directories[directory] : "";
  if (std::max({root.size(), inner.size(), name.size()}) > kLongestPath) return "";
  return JoinLexically(JoinLexically(root, inner), name);
}

}  // namespace profd
