#include "symbolizer/elf/dwarf/reader/dwarf_image.h"

#include <algorithm>
#include <cstring>

#include "symbolizer/elf/debug_files/compression.h"

namespace profd {
namespace {

constexpr size_t kPartCount = static_cast<size_t>(DwarfSection::kCount);
// In the order of DwarfSection.
constexpr std::array<std::string_view, kPartCount> kSuffixes = {
    "info", "line", "str", "abbrev", "addr", "line_str", "ranges", "rnglists", "str_offsets"};

constexpr uint64_t kPage = 4096;
constexpr uint64_t kMaxSectionSize = uint64_t{64} << 30;
constexpr uint64_t kMaxPrefaulted = 32 << 20;
constexpr uint64_t kMaxString = 4 * kPage;
// What libdw keeps for each, with its hash tables.
constexpr uint64_t kBytesPerUnit = 1024;
constexpr uint64_t kBytesPerAbbreviation = 64;

// The image's first page.
struct Headers {
  Elf64_Ehdr file;
  // The null section, the parts, and the names.
  std::array<Elf64_Shdr, kPartCount + 2> sections;
  std::array<char, 256> names;
};
static_assert(sizeof(Headers) <= kPage);

uint64_t PagesFor(uint64_t size) { return (size + kPage - 1) / kPage; }

// libelf asks for this before any other call. It sets a global, so it is done only once.
void StartLibelf() { [[maybe_unused]] static const unsigned kVersion = elf_version(EV_CURRENT); }

}  // namespace

std::unique_ptr<DwarfImage> DwarfImage::Open(std::shared_ptr<const ObjectFile> file,
                                             ParseBudget& budget, Problems& problems) {
  std::unique_ptr<DwarfImage> image(new DwarfImage(std::move(file), budget, problems));
  if (!image->LayOut()) return nullptr;
  for (size_t i = 0; i < kPartCount; ++i) image->Fill(static_cast<DwarfSection>(i));
  image->LoadUnitHeaders();
  if (!budget.MayGoOn()) return nullptr;
  image->WriteHeaders();
  StartLibelf();
  image->elf_.reset(
      elf_memory(reinterpret_cast<char*>(image->memory_.data()), image->memory_.size()));
  image->dwarf_ = dwarf_begin_elf(image->elf_.get(), DWARF_C_READ, nullptr);
  if (image->dwarf_ != nullptr) return image;
  problems.Add("cannot read the DWARF of " + image->file().path() + ": " + dwarf_errmsg(-1));
  return nullptr;
}

DwarfImage::~DwarfImage() { dwarf_end(dwarf_); }

bool DwarfImage::LayOut() {
  std::array<uint64_t, kPartCount> sizes{};
  // A page of zeros follows each part, and ends any string or number that runs over.
  const auto span_of = [&](size_t i) { return (PagesFor(sizes[i]) + 1) * kPage; };
  uint64_t total = kPage;
  for (size_t i = 0; i < kPartCount; ++i) {
    if (const Section* section = FindDebugSection(*file_, kSuffixes[i])) {
      const absl::StatusOr<uint64_t> size = ExpandedSize(*file_, *section);
      if (Check(size.status())) {
        if (IsCompressed(*section) && !budget_.Take(*size)) return false;
        parts_[i].source = section;
        sizes[i] = std::min(*size, kMaxSectionSize);
      }
    }
    total += span_of(i);
  }
  memory_ =
      ScopedMmap(total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
  if (!memory_) return Check(ErrnoError("cannot make room for the DWARF of " + file_->path()));
  uint8_t* next = memory_.data() + kPage;
  for (size_t i = 0; i < kPartCount; ++i) {
    parts_[i].bytes = {next, sizes[i]};
    next += span_of(i);
  }
  return true;
}

void DwarfImage::Fill(DwarfSection section) {
  Part& part = PartOf(section);
  if (part.source == nullptr) return;
  if (IsCompressed(*part.source)) {
    // Taking the page faults one by one costs more than taking them at once.
    madvise(part.bytes.data(), std::min(part.bytes.size(), kMaxPrefaulted), MADV_POPULATE_WRITE);
    if (Check(Expand(*file_, *part.source, part.bytes))) return;
    madvise(part.bytes.data(), part.bytes.size(), MADV_DONTNEED);
    part.bytes = part.bytes.first(0);
    return;
  }
  part.is_page_loaded.resize(PagesFor(part.bytes.size()));
  // libdw reads the others without notice.
  if (section > DwarfSection::kStr && Load(section, 0, UINT64_MAX).empty()) {
    part.bytes = part.bytes.first(0);
  }
}

void DwarfImage::WriteHeaders() {
  Headers headers{
      .file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
               .e_type = ET_DYN,
               .e_version = EV_CURRENT,
               .e_shoff = offsetof(Headers, sections),
               .e_ehsize = sizeof(Elf64_Ehdr),
               .e_shentsize = sizeof(Elf64_Shdr),
               .e_shnum = kPartCount + 2,
               .e_shstrndx = kPartCount + 1}};
  std::string names(1, '\0');
  for (size_t i = 0; i < kPartCount; ++i) {
    headers.sections[i + 1] = {
        .sh_name = static_cast<uint32_t>(names.size()),
        .sh_type = SHT_PROGBITS,
        .sh_offset = static_cast<uint64_t>(parts_[i].bytes.data() - memory_.data()),
        .sh_size = parts_[i].bytes.size()};
    names.append(".debug_").append(kSuffixes[i]).push_back('\0');
  }
  // libdw refuses a file of nothing but strings, which is what dwz may leave.
  Elf64_Shdr& lines = headers.sections[static_cast<size_t>(DwarfSection::kLine) + 1];
  lines.sh_size = std::max<uint64_t>(lines.sh_size, 1);
  std::ranges::copy(names, headers.names.begin());
  headers.sections.back() = {
      .sh_type = SHT_STRTAB, .sh_offset = offsetof(Headers, names), .sh_size = names.size()};
  std::memcpy(memory_.data(), &headers, sizeof(headers));
}

// libdw finds a unit by stepping through all before it, and reads the first DIE of each. It is
// shown only those that have been checked here.
void DwarfImage::LoadUnitHeaders() {
  std::span<uint8_t>& units = PartOf(DwarfSection::kInfo).bytes;
  unit_bounds_ = {0};
  while (unit_bounds_.back() < units.size() && LoadUnitHeader(unit_bounds_.back())) continue;
  if (unit_bounds_.back() < units.size() && budget_.MayGoOn()) {
    Check(absl::DataLossError(".debug_info of " + file_->path() + " is corrupt in part"));
  }
  units = units.first(unit_bounds_.back());
  is_unit_usable_.resize(unit_bounds_.size() - 1);
}

bool DwarfImage::LoadUnitHeader(uint64_t start) {
  const Bytes header = Load(DwarfSection::kInfo, start, kPage);
  ByteReader reader(header);
  bool is_64_bit = false;
  const uint64_t length = ReadInitialLength(reader, is_64_bit);
  const uint64_t body = start + (is_64_bit ? 12 : 4);
  if (!reader.ok() || length == 0 || length > PartOf(DwarfSection::kInfo).bytes.size() - body ||
      !budget_.Take(kBytesPerUnit) || !MakeRoomForAbbreviations(header, UnitPart::kFirstDie)) {
    return false;
  }
  unit_bounds_.push_back(body + length);
  return true;
}

bool DwarfImage::MakeRoomForAbbreviations(Bytes unit, UnitPart part) {
  if (!budget_.MayGoOn()) return false;
  const auto count = CountAbbreviations(unit, part, PartOf(DwarfSection::kAbbrev).bytes);
  return count && budget_.Take(*count * kBytesPerAbbreviation);
}

Bytes DwarfImage::Load(DwarfSection section, uint64_t offset, uint64_t size) {
  Part& part = PartOf(section);
  if (offset >= part.bytes.size()) return {};
  size = std::min(size, part.bytes.size() - offset);
  const uint64_t end_page = std::min(PagesFor(offset + size), part.is_page_loaded.size());
  for (uint64_t page = offset / kPage; page < end_page; ++page) {
    if (part.is_page_loaded[page]) continue;
    const uint64_t first = page;
    while (page + 1 < end_page && !part.is_page_loaded[page + 1]) ++page;
    const uint64_t end = std::min((page + 1) * kPage, part.bytes.size());
    const std::span<uint8_t> run = part.bytes.first(end).subspan(first * kPage);
    if (!budget_.Take(run.size()) || !Check(file_->Read(*part.source, first * kPage, run))) {
      return {};
    }
    std::fill_n(part.is_page_loaded.begin() + first, page + 1 - first, true);
  }
  return part.bytes.subspan(offset, size);
}

std::string_view DwarfImage::LoadString(DwarfSection section, uint64_t offset) {
  for (const uint64_t size : {kPage - offset % kPage, kMaxString}) {
    ByteReader reader(Load(section, offset, size));
    if (const std::string_view text = reader.ReadString(); reader.ok()) return text;
  }
  return {};
}

Bytes DwarfImage::LoadUnitAround(uint64_t offset) {
  const auto end = std::ranges::upper_bound(unit_bounds_, offset);
  if (end == unit_bounds_.end()) return {};
  const Bytes unit = Load(DwarfSection::kInfo, end[-1], *end - end[-1]);
  if (unit.empty()) return {};
  std::optional<bool>& is_usable = is_unit_usable_[end - unit_bounds_.begin() - 1];
  if (!is_usable.has_value()) is_usable = MakeRoomForAbbreviations(unit, UnitPart::kAllDies);
  return *is_usable ? unit : Bytes();
}

std::optional<uint64_t> DwarfImage::OffsetIn(DwarfSection section, const void* pointer) const {
  const Bytes bytes = parts_[static_cast<size_t>(section)].bytes;
  const uint64_t offset =
      reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(bytes.data());
  return offset < bytes.size() ? std::optional(offset) : std::nullopt;
}

bool DwarfImage::Check(const absl::Status& status) {
  is_damaged_ |= !status.ok();
  return problems_.Check(status);
}

}  // namespace profd
