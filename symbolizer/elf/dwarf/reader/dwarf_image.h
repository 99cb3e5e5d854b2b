#pragma once

#include <elfutils/libdw.h>

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "base/byte_reader.h"
#include "base/io/scoped_mmap.h"
#include "symbolizer/elf/dwarf/reader/unit_header.h"
#include "symbolizer/elf/object_file.h"
#include "symbolizer/elf/parsing/parse_budget.h"
#include "symbolizer/elf/parsing/problems.h"

namespace profd {

enum class DwarfSection {
  kInfo,
  kLine,
  kStr,
  kAbbrev,
  kAddr,
  kLineStr,
  kRanges,
  kRngLists,
  kStrOffsets,
  kCount
};

// A private ELF image of just the DWARF sections that naming needs, and libdw's handle on it.
//
// Given the file itself, libdw would inflate every section with zlib, follow links to paths of the
// target's choosing, and either copy it whole or die of SIGBUS when it shrinks. Here the three
// large sections, unless they are compressed, read as zeros until Load has fetched their pages.
class DwarfImage {
 public:
  // Null if nothing can be used. The last two must outlive the image.
  static std::unique_ptr<DwarfImage> Open(std::shared_ptr<const ObjectFile> file,
                                          ParseBudget& budget, Problems& problems);
  ~DwarfImage();

  // Up to `size` bytes, fewer at the section's end. Empty if they cannot be read.
  Bytes Load(DwarfSection section, uint64_t offset, uint64_t size);
  // Empty if it cannot be read.
  std::string_view LoadString(DwarfSection section, uint64_t offset);
  // The whole unit around an offset in .debug_info. Empty if it cannot be read.
  Bytes LoadUnitAround(uint64_t offset);

  // Empty if `pointer` is not into that section of this image.
  std::optional<uint64_t> OffsetIn(DwarfSection section, const void* pointer) const;

  Dwarf* dwarf() const { return dwarf_; }
  const ObjectFile& file() const { return *file_; }
  ParseBudget& budget() const { return budget_; }
  // Whether something that the file has could not be read, or was too costly to.
  bool is_damaged() const { return is_damaged_ || !budget_.MayGoOn(); }

 private:
  struct Part {
    const Section* source = nullptr;
    std::span<uint8_t> bytes;
    // Empty if all are.
    std::vector<bool> is_page_loaded;
  };

  DwarfImage(std::shared_ptr<const ObjectFile> file, ParseBudget& budget, Problems& problems)
      : file_(std::move(file)), budget_(budget), problems_(problems) {}

  bool LayOut();
  void Fill(DwarfSection section);
  void WriteHeaders();
  void LoadUnitHeaders();
  bool LoadUnitHeader(uint64_t start);
  bool MakeRoomForAbbreviations(Bytes unit, UnitPart part);
  bool Check(const absl::Status& status);
  Part& PartOf(DwarfSection section) { return parts_[static_cast<size_t>(section)]; }

  std::shared_ptr<const ObjectFile> file_;
  ParseBudget& budget_;
  Problems& problems_;
  ScopedMmap memory_;
  std::array<Part, static_cast<size_t>(DwarfSection::kCount)> parts_;
  // Each unit's offset, and then the last one's end.
  std::vector<uint64_t> unit_bounds_;
  // By unit, once it has been asked for: whether libdw may read all of it.
  std::vector<std::optional<bool>> is_unit_usable_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  Dwarf* dwarf_ = nullptr;
  bool is_damaged_ = false;
};

}  // namespace profd
