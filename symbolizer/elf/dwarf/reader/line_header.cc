#include "symbolizer/elf/dwarf/reader/line_header.h"

#include <dwarf.h>

#include <filesystem>

#include "symbolizer/elf/parsing/leb128.h"

namespace profd {
namespace {

// The fields up to and including the header's length, in the longest format.
constexpr uint64_t kMaxPreambleSize = 24;
constexpr uint64_t kMaxFiles = 1 << 20;
constexpr size_t kLongestPath = 4096;

// One field of a directory or a file.
struct Field {
  uint64_t number = 0;
  std::string_view text;
};

std::optional<Field> ReadField(uint64_t form, DwarfImage& image, ByteReader& reader,
                               bool is_64_bit) {
  switch (form) {
    case DW_FORM_string:
      return Field{.text = reader.ReadString()};
    case DW_FORM_line_strp:
      return Field{.text = image.LoadString(DwarfSection::kLineStr, ReadOffset(reader, is_64_bit))};
    case DW_FORM_strp:
      return Field{.text = image.LoadString(DwarfSection::kStr, ReadOffset(reader, is_64_bit))};
    case DW_FORM_udata:
      return Field{ReadUleb128(reader)};
    case DW_FORM_data1:
      return Field{reader.Read<uint8_t>()};
    case DW_FORM_data2:
      return Field{reader.Read<uint16_t>()};
    case DW_FORM_data4:
      return Field{reader.Read<uint32_t>()};
    case DW_FORM_data8:
      return Field{reader.Read<uint64_t>()};
    case DW_FORM_data16:
    case DW_FORM_block:
      reader.Take(form == DW_FORM_block ? ReadUleb128(reader) : 16);
      return Field{};
    default:
      return std::nullopt;
  }
}

// From DWARF 5 on, each list describes its own fields.
bool ReadList(DwarfImage& image, ByteReader& reader, bool is_64_bit,
              std::vector<LineHeader::Entry>& entries) {
  std::vector<std::pair<uint64_t, uint64_t>> columns(reader.Read<uint8_t>());
  for (auto& [content, form] : columns) {
    content = ReadUleb128(reader);
    form = ReadUleb128(reader);
  }
  const uint64_t count = ReadUleb128(reader);
  if (count > std::min(kMaxFiles, reader.remaining())) return false;
  entries.resize(count);
  for (LineHeader::Entry& entry : entries) {
    for (const auto& [content, form] : columns) {
      const std::optional<Field> field = ReadField(form, image, reader, is_64_bit);
      if (!field || !reader.ok() || !image.budget().MayGoOn()) return false;
      if (content == DW_LNCT_path) entry.name = field->text;
      if (content == DW_LNCT_directory_index) entry.directory = field->number;
    }
  }
  return true;
}

// Before DWARF 5, both lists count from 1 and end with an empty name.
bool ReadOldLists(ByteReader& reader, std::string_view compilation_directory, LineHeader& header) {
  header.directories = {{compilation_directory}};
  for (auto name = reader.ReadString(); !name.empty(); name = reader.ReadString()) {
    if (header.directories.size() == kMaxFiles) return false;
    header.directories.push_back({name});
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
                                     : ReadList(image, reader, is_64_bit, header.directories) &&
                                           ReadList(image, reader, is_64_bit, header.files);
  const size_t entries = header.directories.capacity() + header.files.capacity();
  if (!has_lists || !reader.ok() || header.line_range == 0 ||
      !image.budget().Take(entries * sizeof(Entry))) {
    return std::nullopt;
  }
  return header;
}

std::string LineHeader::PathOf(uint64_t file_index) const {
  if (file_index >= files.size() || files[file_index].name.empty()) return "";
  const auto& [name, directory] = files[file_index];
  const bool has_directory = directory < directories.size();
  const std::string_view root = has_directory ? directories[0].name : "";
  const std::string_view inner = has_directory && directory != 0 ? directories[directory].name : "";
  if (std::max({root.size(), inner.size(), name.size()}) > kLongestPath) return "";
  std::string path(name);
  for (const std::string_view outer : {inner, root}) {
    if (!path.starts_with('/') && !outer.empty())
      path = std::string(outer).append("/").append(path);
  }
  // The file system is not asked, so one file gets one spelling on every machine.
  const bool is_normal =
      path.find("./") == std::string::npos && path.find("//") == std::string::npos;
  return is_normal ? path : std::filesystem::path(path).lexically_normal().string();
}

}  // namespace profd
