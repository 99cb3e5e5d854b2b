#include "symbolizer/elf/debug_files/debug_links.h"

#include <absl/strings/escaping.h>
#include <libdeflate.h>

#include "symbolizer/elf/debug_files/compression.h"
#include "symbolizer/elf/parsing/leb128.h"

namespace profd {
namespace {

constexpr uint64_t kMaxLinkSize = 8192;
constexpr uint64_t kMaxChecksummedSize = uint64_t{4} << 30;
constexpr size_t kLongestId = 64;

absl::Status Corrupt(const ObjectFile& file, const Section& section) {
  return absl::DataLossError(section.name + " of " + file.path() + " is corrupt");
}

absl::StatusOr<std::vector<uint8_t>> ReadLink(const ObjectFile& file, const Section& section) {
  ASSIGN_OR_RETURN(const uint64_t size, ExpandedSize(file, section));
  if (size > kMaxLinkSize) return Corrupt(file, section);
  std::vector<uint8_t> bytes(size);
  RETURN_IF_ERROR(Expand(file, section, bytes));
  return bytes;
}

}  // namespace

absl::StatusOr<std::optional<DebugLink>> ReadDebugLink(const ObjectFile& file) {
  const Section* section = file.FindSection(".gnu_debuglink");
  if (section == nullptr) return std::nullopt;
  ASSIGN_OR_RETURN(const std::vector<uint8_t> bytes, ReadLink(file, *section));
  ByteReader reader(bytes);
  DebugLink link{.name = std::string(reader.ReadString())};
  reader.Take(3 - link.name.size() % 4);
  link.crc = reader.Read<uint32_t>();
  if (!reader.ok() || link.name.empty() || link.name.find('/') != std::string::npos) {
    return Corrupt(file, *section);
  }
  return link;
}

absl::StatusOr<std::optional<SupplementLink>> ReadSupplementLink(const ObjectFile& file) {
  const Section* standard = FindDebugSection(file, "sup");
  const Section* section = standard != nullptr ? standard : file.FindSection(".gnu_debugaltlink");
  if (section == nullptr) return std::nullopt;
  ASSIGN_OR_RETURN(const std::vector<uint8_t> bytes, ReadLink(file, *section));
  ByteReader reader(bytes);
  // DWARF 5 starts with a version and a flag, and gives the id's length.
  if (standard != nullptr) reader.Take(3);
  const std::string_view path = reader.ReadString();
  const Bytes id = reader.Take(standard != nullptr ? ReadUleb128(reader) : reader.remaining());
  if (id.empty() || id.size() > kLongestId) return Corrupt(file, *section);
  return SupplementLink{
      std::string(path),
      absl::BytesToHexString({reinterpret_cast<const char*>(id.data()), id.size()})};
}

std::string SupplementIdOf(const ObjectFile& file) {
  // A DWARF 5 supplement has a link without a path, to itself.
  const std::optional<SupplementLink> link = ReadSupplementLink(file).value_or(std::nullopt);
  return link && link->path.empty() ? link->id : file.build_id();
}

absl::StatusOr<uint32_t> CrcOf(const ObjectFile& file) {
  const Section whole{.name = "the contents", .header = {.sh_size = file.stamp().size}};
  if (whole.header.sh_size > kMaxChecksummedSize) {
    return absl::OutOfRangeError(file.path() + " is too large to verify. Link with --build-id");
  }
  RETURN_IF_ERROR(file.CheckDense(whole));
  std::vector<uint8_t> block(1 << 17);
  uint32_t crc = 0;
  for (uint64_t offset = 0; offset < whole.header.sh_size; offset += block.size()) {
    block.resize(std::min(block.size(), whole.header.sh_size - offset));
    RETURN_IF_ERROR(file.Read(whole, offset, block));
    crc = libdeflate_crc32(crc, block.data(), block.size());
  }
  return crc;
}

}  // namespace profd
