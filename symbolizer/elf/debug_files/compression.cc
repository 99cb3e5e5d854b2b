#include "symbolizer/elf/debug_files/compression.h"

#include <endian.h>
#include <libdeflate.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zstd.h>

#include <array>

#include "base/byte_reader.h"
#include "base/io/file.h"

namespace profd {
namespace {

// Debian 12's <elf.h> predates ELFCOMPRESS_ZSTD.
constexpr uint32_t kZstd = 2;
constexpr uint64_t kMaxExpandedSize = uint64_t{2} << 30;
// Those of the largest libraries expand to a tenth of this.
constexpr uint64_t kMaxMiniDebugInfo = 256 << 20;

// Real debug data shrinks to between a half and a twentieth.
uint64_t PlausibleExpansion(const Section& section) {
  return std::min(kMaxExpandedSize, (4 << 20) + 100 * section.header.sh_size);
}

absl::Status CannotExpand(const ObjectFile& file, const Section& section, const std::string& why) {
  return absl::DataLossError("cannot decompress " + section.name + " of " + file.path() + ": " +
                             why);
}

Elf64_Chdr ReadHeader(const Section& section, ByteReader& reader) {
  if ((section.header.sh_flags & SHF_COMPRESSED) != 0) return reader.Read<Elf64_Chdr>();
  // A .zdebug section starts with "ZLIB" and a big-endian size.
  reader.Take(4);
  return {.ch_type = ELFCOMPRESS_ZLIB, .ch_size = be64toh(reader.Read<uint64_t>())};
}

bool Inflate(Bytes packed, std::span<uint8_t> into) {
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), &libdeflate_free_decompressor);
  return inflater &&
         libdeflate_zlib_decompress(inflater.get(), packed.data(), packed.size(), into.data(),
                                    into.size(), nullptr) == LIBDEFLATE_SUCCESS;
}

// LZMA_OK if it stopped at `max_size`.
lzma_ret UnpackXz(Bytes packed, uint64_t max_size, int fd) {
  constexpr uint64_t kMaxDecoderMemory = 128 << 20;
  lzma_stream stream{};
  const std::unique_ptr<lzma_stream, decltype(&lzma_end)> owner(&stream, &lzma_end);
  lzma_ret result = lzma_stream_decoder(&stream, kMaxDecoderMemory, 0);
  stream.next_in = packed.data();
  stream.avail_in = packed.size();
  std::array<char, 32768> block;
  while (result == LZMA_OK && stream.total_out <= max_size) {
    stream.next_out = reinterpret_cast<uint8_t*>(block.data());
    stream.avail_out = block.size();
    result = lzma_code(&stream, LZMA_FINISH);
    if (!WriteAll(fd, {block.data(), block.size() - stream.avail_out}).ok()) return LZMA_MEM_ERROR;
  }
  return result;
}

}  // namespace

const Section* FindDebugSection(const ObjectFile& file, std::string_view suffix) {
  const Section* section = file.FindSection(std::string(".debug_").append(suffix));
  return section != nullptr ? section : file.FindSection(std::string(".zdebug_").append(suffix));
}

bool IsCompressed(const Section& section) {
  return (section.header.sh_flags & SHF_COMPRESSED) != 0 || section.name.starts_with(".zdebug_");
}

absl::StatusOr<uint64_t> ExpandedSize(const ObjectFile& file, const Section& section) {
  RETURN_IF_ERROR(file.CheckDense(section));
  if (!IsCompressed(section)) return section.header.sh_size;
  std::vector<uint8_t> start(std::min(sizeof(Elf64_Chdr), section.header.sh_size));
  RETURN_IF_ERROR(file.Read(section, 0, start));
  ByteReader reader(start);
  const uint64_t size = ReadHeader(section, reader).ch_size;
  if (size > PlausibleExpansion(section)) return CannotExpand(file, section, "it is too large");
  return size;
}

absl::Status Expand(const ObjectFile& file, const Section& section, std::span<uint8_t> into) {
  if (!IsCompressed(section)) return file.Read(section, 0, into);
  // Not even random bytes grow this much.
  if (section.header.sh_size > into.size() + into.size() / 8 + 1024) {
    return CannotExpand(file, section, "it is corrupt");
  }
  ASSIGN_OR_RETURN(const std::vector<uint8_t> stored, file.Read(section));
  ByteReader reader(stored);
  const uint32_t method = ReadHeader(section, reader).ch_type;
  const Bytes packed = reader.Take(reader.remaining());
  if (method != ELFCOMPRESS_ZLIB && method != kZstd) {
    return CannotExpand(file, section, "it uses neither zlib nor zstd");
  }
  const bool is_whole = method == kZstd ? ZSTD_decompress(into.data(), into.size(), packed.data(),
                                                          packed.size()) == into.size()
                                        : Inflate(packed, into);
  return is_whole ? absl::OkStatus() : CannotExpand(file, section, "it is corrupt");
}

absl::StatusOr<std::shared_ptr<const ObjectFile>> OpenMiniDebugInfo(const ObjectFile& file) {
  const Section* section = file.FindSection(".gnu_debugdata");
  if (section == nullptr) return nullptr;
  if (section->header.sh_size > kMaxMiniDebugInfo) {
    return CannotExpand(file, *section, "it is too large");
  }
  ASSIGN_OR_RETURN(const std::vector<uint8_t> packed, file.Read(*section));
  ScopedFd unpacked(memfd_create("profd-symbols", MFD_CLOEXEC));
  if (!unpacked) return ErrnoError("cannot decompress .gnu_debugdata of " + file.path());
  const uint64_t max_size = std::min(PlausibleExpansion(*section), kMaxMiniDebugInfo);
  const lzma_ret result = UnpackXz(packed, max_size, unpacked.get());
  if (result != LZMA_STREAM_END) {
    return CannotExpand(file, *section, result == LZMA_OK ? "it is too large" : "it is corrupt");
  }
  return ObjectFile::Open(std::move(unpacked), ".gnu_debugdata of " + file.path(), nullptr);
}

}  // namespace profd
