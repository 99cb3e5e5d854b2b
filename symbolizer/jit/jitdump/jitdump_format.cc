#include "symbolizer/jit/jitdump/jitdump_format.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <utility>

#include "arch/machine.h"
#include "base/text.h"

namespace profd::jitdump {
namespace {

constexpr uint64_t kLargestRecord = uint64_t{64} << 20;
// A longer name is taken for damage.
constexpr uint64_t kLongestName = 2 * CodeTimeline::kLongestName;
constexpr size_t kMaxFiles = 4096;
// Some writers pad their records.
constexpr uint64_t kMaxPadding = 15;
// Types that a later version may define are passed over, if they look like records.
constexpr uint32_t kMaxTypes = 16;
constexpr uint64_t kLargestUnknownRecord = 4096;
constexpr int64_t kElfHeaderBias = 0x40;
// A table may start this far before its code. Erlang's starts at the function's header.
constexpr int64_t kLongestLead = 4096;
constexpr uint64_t kLeastEntryBytes = sizeof(DebugEntry) + 1;
// The first byte of an .eh_frame_hdr. An .eh_frame starts with a length, which is even.
constexpr uint8_t kEhFrameHeaderVersion = 1;
// Its second byte, if the address of the .eh_frame is given whole: DW_EH_PE_absptr, in 8 bytes.
constexpr uint8_t kAbsolutePointer = 0x0c;

// A reader that has run out has seen nothing wrong yet.
bool IsSoundLoad(ByteReader& body, uint64_t size) {
  if (size <= sizeof(Load)) return false;
  const auto load = body.Read<Load>();
  if (!body.ok()) return true;
  const uint64_t rest = size - sizeof(Load);
  if (load.size >= rest || rest - load.size > kLongestName || load.address == 0) return false;
  const uint64_t name_and_padding = rest - load.size;
  const Bytes text = body.Take(std::min<uint64_t>(name_and_padding, body.remaining()));
  const uint64_t length = std::ranges::find(text, 0) - text.begin();
  return length == text.size() ? length < name_and_padding
                               : name_and_padding - length - 1 <= kMaxPadding;
}

bool IsSoundBody(RecordType type, ByteReader& body, uint64_t size) {
  switch (type) {
    case RecordType::kLoad:
      return IsSoundLoad(body, size);
    case RecordType::kMove:
      return size - sizeof(Move) <= kMaxPadding;
    case RecordType::kDebugInfo: {
      const auto info = body.Read<DebugInfo>();
      return size >= sizeof(DebugInfo) && (!body.ok() || (info.count <= size / kLeastEntryBytes &&
                                                          size / kLongestName <= info.count));
    }
    case RecordType::kUnwindInfo: {
      const auto info = body.Read<UnwindInfo>();
      const uint64_t rest = size - sizeof(UnwindInfo);
      return size >= sizeof(UnwindInfo) &&
             (!body.ok() || (info.size <= rest && rest - info.size <= kMaxPadding));
    }
    default:
      return static_cast<uint32_t>(type) < kMaxTypes && size <= kLargestUnknownRecord;
  }
}

struct SourceEntry {
  DebugEntry place;
  std::string_view file;

  int64_t OffsetIn(AddressRange code) const {
    return static_cast<int64_t>(place.address - code.start);
  }
};

// With a `name_bytes`, every name takes up that much, and is left out.
std::optional<std::vector<SourceEntry>> ReadEntries(ByteReader reader, uint64_t count,
                                                    AddressRange code,
                                                    std::optional<uint64_t> name_bytes) {
  std::vector<SourceEntry> entries;
  while (entries.size() < count) {
    SourceEntry entry = {reader.Read<DebugEntry>()};
    if (name_bytes) {
      reader.Take(*name_bytes);
    } else {
      entry.file = reader.ReadString();
    }
    const int64_t offset = entry.OffsetIn(code);
    if (!reader.ok() || offset < -kLongestLead ||
        std::cmp_greater(offset, code.size() + kElfHeaderBias)) {
      return {};
    }
    // The format's mark for "as before".
    if (entry.file == "\xff" && !entries.empty()) entry.file = entries.back().file;
    entries.push_back(entry);
  }
  return entries;
}

// V8 may write other memory in place of a file's name, NULs included, but keeps its length.
std::optional<std::vector<SourceEntry>> ReadEntries(const ByteReader& reader, uint64_t count,
                                                    AddressRange code) {
  auto entries = ReadEntries(reader, count, code, std::nullopt);
  const uint64_t size = reader.remaining();
  for (uint64_t stride = size / count;
       !entries && stride >= kLeastEntryBytes && size - stride * count <= kMaxPadding; --stride) {
    entries = ReadEntries(reader, count, code, stride - sizeof(DebugEntry));
  }
  return entries;
}

}  // namespace

std::string_view RefusalOf(const FileHeader& header) {
  if (header.magic != kMagic || header.size < sizeof(FileHeader) ||
      header.size > kLargestUnknownRecord) {
    return "does not start as a jitdump does";
  }
  if (header.machine != kElfMachine && header.machine != EM_NONE) {
    return "is for another kind of machine";
  }
  return "";
}

Verdict JudgeRecord(Bytes bytes) {
  ByteReader reader(bytes);
  const auto header = reader.Read<RecordHeader>();
  if (!reader.ok()) return Verdict::kUnfinished;
  if (header.size < sizeof(header) || header.size > kLargestRecord ||
      !IsSoundBody(header.type, reader, header.size - sizeof(header))) {
    return Verdict::kDamaged;
  }
  return header.size <= bytes.size() ? Verdict::kWhole : Verdict::kUnfinished;
}

bool LineReader::Read(Bytes body, AddressRange code, JitDetails& details) {
  ByteReader reader(body);
  const auto info = reader.Read<DebugInfo>();
  if (info.address != code.start || info.count == 0) return true;
  std::optional<std::vector<SourceEntry>> entries = ReadEntries(reader, info.count, code);
  if (!entries) return false;
  std::ranges::stable_sort(*entries, {}, [&](const SourceEntry& it) { return it.OffsetIn(code); });

  const int64_t first = entries->front().OffsetIn(code);
  if (first < kElfHeaderBias) bias_ = 0;
  if (!bias_ && (first == kElfHeaderBias || entries->back().place.address > code.end)) {
    bias_ = kElfHeaderBias;
  }
  absl::flat_hash_map<std::string_view, uint32_t> files;
  for (const SourceEntry& entry : *entries) {
    const auto& [place, name] = entry;
    const auto [file, is_new] = files.try_emplace(name, files.size());
    if (files.size() > kMaxFiles) {
      details = {};
      return false;
    }
    if (is_new) details.files.emplace_back(Printable(name) == name ? name : "");
    const auto offset =
        static_cast<uint32_t>(std::max<int64_t>(entry.OffsetIn(code) - bias_.value_or(0), 0));
    const bool repeats = !details.lines.empty() && details.lines.back().line == place.line &&
                         details.lines.back().file == file->second;
    if (!repeats) details.lines.push_back({offset, place.line, file->second});
  }
  return true;
}

// The specification has the header first. Most writers put it last.
void ReadUnwindInfo(Bytes body, AddressRange code, JitDetails& details) {
  ByteReader reader(body);
  const auto info = reader.Read<UnwindInfo>();
  const Bytes data = reader.Take(info.size);
  if (data.size() <= info.header_size) return;
  const uint64_t start = data.front() == kEhFrameHeaderVersion ? info.header_size : 0;
  const Bytes tables = data.subspan(start, data.size() - info.header_size);
  details.eh_frame.assign(tables.begin(), tables.end());
  details.eh_frame_offset = (code.size() + 7) / 8 * 8 + start;
  // LLVM's ORC gives a whole module's tables, and says where they lie.
  ByteReader header(data.first(start));
  const auto encodings = header.Read<std::array<uint8_t, 4>>();
  const auto address = header.Read<uint64_t>();
  if (header.ok() && encodings[1] == kAbsolutePointer)
    details.eh_frame_offset = address - code.start;
}

}  // namespace profd::jitdump
