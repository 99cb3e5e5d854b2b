#include "export/formats/saved.h"

#include <zstd.h>

#include <cstring>
#include <memory>
#include <optional>

#include "base/io/file.h"
#include "base/text.h"
#include "profile/chunks.h"
#include "profile/validate.h"
#include "profile/view/compact.h"

namespace profd {
namespace {

// The first and last bytes show whether a transfer treated the file as text.
constexpr std::string_view kMagic = "\x89PROFD\r\n";
constexpr uint32_t kFormatVersion = 1;

constexpr size_t kPartBytes = size_t{4} << 20;
constexpr int kCompressionLevel = 6;
// A crafted file may not take memory out of proportion. Real ones shrink by about 5.
constexpr size_t kAlwaysAllowedBytes = size_t{64} << 20;
constexpr size_t kLargestExpansion = 200;

void PutNumber(uint32_t number, TextSink sink) {
  sink({reinterpret_cast<const char*>(&number), sizeof(number)});
}

std::optional<uint32_t> TakeNumber(std::string_view& bytes) {
  uint32_t number = 0;
  if (bytes.size() < sizeof(number)) return std::nullopt;
  std::memcpy(&number, bytes.data(), sizeof(number));
  bytes.remove_prefix(sizeof(number));
  return number;
}

absl::Status Damaged(const std::string& name, const std::string& how) {
  return absl::DataLossError(name + " is damaged: " + how + ". Copy it again, or save a new one");
}

absl::Status Truncated(const std::string& name) {
  return absl::DataLossError(name + " is truncated. Copy it again, or save a new one");
}

absl::Status TooNew(const std::string& name, const std::string& what) {
  return absl::UnimplementedError(name + " was saved by a newer profd: it has " + what +
                                  ". Upgrade profctl");
}

absl::Status CheckPreamble(std::string_view& contents, const std::string& name) {
  if (contents.size() < kMagic.size() && kMagic.starts_with(contents)) return Truncated(name);
  if (!contents.starts_with(kMagic)) {
    return absl::InvalidArgumentError(name +
                                      " is not a saved profile. Save one with `profctl fetch -o "
                                      "NAME.profd`");
  }
  contents.remove_prefix(kMagic.size());
  const std::optional<uint32_t> version = TakeNumber(contents);
  if (!version) return Truncated(name);
  if (*version == 0) return Damaged(name, "it has no version");
  if (*version <= kFormatVersion) return {};
  return TooNew(name, "format version " + std::to_string(*version));
}

}  // namespace

void ExportSaved(const v1::Profile& profile, TextSink sink) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> zstd(ZSTD_createCCtx(), ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_compressionLevel, kCompressionLevel);
  ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_checksumFlag, 1);
  sink(kMagic);
  PutNumber(kFormatVersion, sink);
  SplitProfileForWire(profile, kPartBytes, [&](v1::Profile&& part) {
    if (!part.ParseFromString(part.SerializeAsString())) return false;
    DropTicksAndTries(part);
    const std::string message = part.SerializeAsString();
    std::string frame(ZSTD_compressBound(message.size()), '\0');
    frame.resize(
        ZSTD_compress2(zstd.get(), frame.data(), frame.size(), message.data(), message.size()));
    PutNumber(frame.size(), sink);
    sink(frame);
    return true;
  });
  PutNumber(0, sink);
}

absl::StatusOr<v1::Profile> ParseSaved(std::string_view contents, const std::string& name) {
  size_t allowance = kAlwaysAllowedBytes + contents.size() * kLargestExpansion;
  RETURN_IF_ERROR(CheckPreamble(contents, name));
  v1::Profile profile;
  for (std::optional<uint32_t> size; (size = TakeNumber(contents)) != 0;
       contents.remove_prefix(*size)) {
    if (!size || *size > contents.size()) return Truncated(name);
    // Its codes for an error are huge numbers.
    const uint64_t expanded = ZSTD_getFrameContentSize(contents.data(), *size);
    if (expanded > allowance) return Damaged(name, "a part has an impossible size");
    allowance -= expanded;
    std::string message(expanded, '\0');
    if (ZSTD_decompress(message.data(), expanded, contents.data(), *size) != expanded ||
        !profile.MergeFromString(message)) {
      return Damaged(name, "a part fails its checksum");
    }
  }
  if (!contents.empty() || !profile.has_header()) return Damaged(name, "it ends too early");
  if (!v1::Kind_IsValid(profile.header().kind())) return TooNew(name, "a new kind of profile");
  const absl::Status valid = ValidateBase(profile);
  if (!valid.ok()) return Damaged(name, std::string(valid.message()));
  return profile;
}

absl::StatusOr<v1::Profile> ReadSaved(const std::string& path) {
  const absl::StatusOr<std::string> contents = ReadFile(path == "-" ? "/dev/stdin" : path);
  if (contents.ok()) return ParseSaved(*contents, Printable(path));
  return absl::Status(contents.status().code(), Printable(ToStd(contents.status().message())));
}

}  // namespace profd
