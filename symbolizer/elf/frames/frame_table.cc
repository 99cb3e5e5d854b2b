#include "symbolizer/elf/frames/frame_table.h"

#include <dwarf.h>

#include <algorithm>
#include <array>

#include "symbolizer/elf/debug_files/compression.h"

namespace profd {
namespace {

// Listing more than this would hold up sampling.
constexpr uint64_t kLargestUnindexed = uint64_t{16} << 20;
// The largest real ones, of interpreters' loops, are a tenth of this.
constexpr uint64_t kLargestEntry = uint64_t{256} << 10;
constexpr size_t kMaxCommonEntries = 1024;
constexpr size_t kClosestFences = 16;
constexpr size_t kMaxFences = 4096;
// While listing. Real files have at most one for each source file.
constexpr size_t kMaxCommonsParsed = 1 << 16;

// .eh_frame_hdr, as every linker writes it. Its addresses count from its own.
struct IndexHeader {
  std::array<uint8_t, 4> version_and_encodings;
  int32_t entries_from_here;
  uint32_t count;
};
struct IndexRow {
  int32_t code_start;
  int32_t entry;
};
constexpr std::array<uint8_t, 4> kUsualIndex = {
    1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4};

SectionBlocks ReadWhole(const ObjectFile& file, const Section& section) {
  const uint64_t size = ExpandedSize(file, section).value_or(0);
  std::vector<uint8_t> contents(size <= kLargestUnindexed ? size : 0);
  if (contents.empty() || !Expand(file, section, contents).ok()) return {};
  return {std::move(contents), section.header.sh_addr};
}

}  // namespace

FrameTable::FrameTable(const ObjectFile& file, FrameFormat format) : format_(format) {
  const bool is_eh_frame = format == FrameFormat::kEhFrame;
  const Section* section =
      is_eh_frame ? file.FindSection(".eh_frame") : FindDebugSection(file, "frame");
  if (section == nullptr) return;
  entries_ = is_eh_frame ? SectionBlocks(file, *section) : ReadWhole(file, *section);
  if (!is_eh_frame || !UseIndex(file)) ListEntries();
}

FrameTable::FrameTable(Bytes eh_frame, FileAddress address)
    : entries_({eh_frame.begin(), eh_frame.end()}, address.value) {
  ListEntries();
}

bool FrameTable::UseIndex(const ObjectFile& file) {
  SectionBlocks index(file, file.UnwindIndex());
  const auto header = ByteReader(index.At(0, sizeof(IndexHeader))).Read<IndexHeader>();
  if (header.version_and_encodings != kUsualIndex || header.count == 0 ||
      header.count > (index.size() - sizeof(header)) / sizeof(IndexRow)) {
    return false;
  }
  index_ = std::move(index);
  count_ = header.count;
  return true;
}

void FrameTable::ListEntries() {
  for (uint64_t offset = 0; offset < kLargestUnindexed;) {
    const std::optional<EntryHeader> header = HeaderAt(offset);
    if (!header) break;
    if (commons_parsed_ > kMaxCommonsParsed) {
      saw_damage_ = true;
      break;
    }
    const std::optional<FrameEntry> entry = header->common ? ParseAt(offset) : std::nullopt;
    // A linker leaves those of discarded functions in place, at address 0.
    if (entry && !entry->code.empty() &&
        (entry->code.start != 0 || format_ == FrameFormat::kEhFrame)) {
      listed_.push_back({entry->code.start, offset});
    }
    offset = header->body.end;
  }
  std::ranges::sort(listed_, {}, &Listing::code_start);
  count_ = listed_.size();
}

FrameTable::Listing FrameTable::ListingAt(size_t position) {
  if (!listed_.empty()) return listed_[position];
  const auto row =
      ByteReader(index_.At(sizeof(IndexHeader) + position * sizeof(IndexRow), sizeof(IndexRow)))
          .Read<IndexRow>();
  return {index_.address() + row.code_start, index_.address() + row.entry - entries_.address()};
}

size_t FrameTable::CountUpTo(FileAddress address) {
  const size_t spacing = std::max(kClosestFences, count_ / kMaxFences);
  fences_.resize((count_ + spacing - 1) / spacing);
  const size_t passed =
      std::partition_point(fences_.begin(), fences_.end(),
                           [&](uint64_t& start) {
                             if (start == 0)
                               start = ListingAt((&start - fences_.data()) * spacing).code_start;
                             return start <= address.value;
                           }) -
      fences_.begin();
  size_t low = passed == 0 ? 0 : (passed - 1) * spacing + 1;
  for (size_t high = std::min(count_, passed * spacing); low < high;) {
    const size_t middle = low + (high - low) / 2;
    if (ListingAt(middle).code_start <= address.value) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

std::optional<EntryHeader> FrameTable::HeaderAt(uint64_t offset) {
  return EntryHeader::Parse(entries_.At(offset, EntryHeader::kLargest), offset, format_);
}

Bytes FrameTable::BodyOf(const EntryHeader& header) {
  if (header.body.size() > kLargestEntry) return {};
  const Bytes body = entries_.At(header.body.start, header.body.size());
  return body.size() == header.body.size() ? body : Bytes();
}

const CommonEntry* FrameTable::CommonAt(uint64_t offset) {
  if (const auto known = commons_.find(offset); known != commons_.end()) return &known->second;
  ++commons_parsed_;
  const std::optional<EntryHeader> header = HeaderAt(offset);
  if (!header || header->common || header->body.size() > CommonEntry::kLargest) return nullptr;
  std::optional<CommonEntry> common = CommonEntry::Parse(BodyOf(*header));
  if (!common) return nullptr;
  if (commons_.size() >= kMaxCommonEntries) commons_.clear();
  return &(commons_[offset] = *std::move(common));
}

std::optional<FrameEntry> FrameTable::ParseAt(uint64_t offset) {
  const std::optional<EntryHeader> header = HeaderAt(offset);
  const CommonEntry* common = header && header->common ? CommonAt(*header->common) : nullptr;
  std::optional<FrameEntry> entry;
  if (common != nullptr) {
    entry = FrameEntry::Parse(BodyOf(*header), entries_.address() + header->body.start, *common);
  }
  saw_damage_ |= !entry;
  return entry;
}

std::optional<FrameEntry> FrameTable::EntryAt(FileAddress address) {
  const size_t count = CountUpTo(address);
  if (count == 0) return std::nullopt;
  const std::optional<FrameEntry> entry = ParseAt(ListingAt(count - 1).offset);
  return entry && entry->code.Contains(address.value) ? entry : std::nullopt;
}

AddressRange FrameTable::GapAround(FileAddress address) {
  const size_t count = CountUpTo(address);
  AddressRange gap{0, count < count_ ? ListingAt(count).code_start : UINT64_MAX};
  if (count == 0) return gap;
  const Listing before = ListingAt(count - 1);
  const std::optional<FrameEntry> entry = ParseAt(before.offset);
  gap.start = entry ? entry->code.end : before.code_start + 1;
  return gap;
}

std::optional<FileAddress> FrameTable::LastStartUpTo(FileAddress address) {
  const size_t count = CountUpTo(address);
  return count == 0 ? std::nullopt : std::optional(FileAddress{ListingAt(count - 1).code_start});
}

size_t FrameTable::bytes_held() const {
  return entries_.bytes_held() + index_.bytes_held() + listed_.capacity() * sizeof(Listing) +
         fences_.capacity() * sizeof(uint64_t) + commons_.size() * CommonEntry::kLargest;
}

}  // namespace profd
