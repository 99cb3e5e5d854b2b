#pragma once

#include <dwarf.h>

#include <optional>
#include <vector>

#include "symbolizer/elf/dwarf/reader/dwarf_image.h"

namespace profd {

// Visits the DIEs below one, in order, and parses each only once.
class DieCursor {
 public:
  // `unit` holds `root`.
  DieCursor(Dwarf_Die root, Bytes unit, ParseBudget& budget)
      : die_(root), unit_end_(unit.data() + unit.size()), budget_(&budget) {}

  // Moves on, to the current DIE's children only if `descend`. False at the end, and on an error.
  bool Next(bool descend);

  Dwarf_Die& die() { return die_; }
  int tag() const { return tag_; }
  // 1 for the root's children.
  size_t depth() const { return depth_; }
  bool failed() const { return failed_; }

 private:
  bool MoveTo(Dwarf_Die next);

  Dwarf_Die die_;
  const uint8_t* unit_end_;
  ParseBudget* budget_;
  int tag_ = 0;
  size_t depth_ = 0;
  bool failed_ = false;
};

// Reads DIEs through libdw, from a file and its supplement, loading what each step is about to
// touch. Every DIE that it returns is ready for libdw's own accessors.
class DieReader {
 public:
  // `supplement` may be null. `code` spans the file's code.
  DieReader(std::unique_ptr<DwarfImage> main, std::unique_ptr<DwarfImage> supplement,
            AddressRange code);

  // The first DIE of each compilation unit. Its children have to be reached through Below.
  std::vector<Dwarf_Die> CompilationUnits(bool& is_corrupt);
  // Empty if the unit cannot be read.
  std::optional<DieCursor> Below(Dwarf_Die die);

  // These are empty if the DIE itself lacks the attribute, or it cannot be read.
  std::optional<Dwarf_Die> Follow(Dwarf_Die die, unsigned attribute);
  std::string_view String(Dwarf_Die die, unsigned attribute);
  static std::optional<uint64_t> Number(Dwarf_Die die, unsigned attribute);

  // Appends the DIE's code, less what the linker discarded. Returns false if the list is corrupt.
  // It takes the room that an index needs for them.
  bool AppendRanges(Dwarf_Die& die, std::vector<AddressRange>& ranges) const;

  static std::optional<Dwarf_Die> UnitOf(Dwarf_Die die);
  DwarfImage& ImageOf(const Dwarf_Die& die);
  DwarfImage& main() { return *main_; }
  ParseBudget& budget() const { return main_->budget(); }
  AddressRange code() const { return code_; }

 private:
  bool FindInSupplement(const Dwarf_Attribute& reference, Dwarf_Die& target);
  Bytes LoadUnitOf(const Dwarf_Die& die);

  // Declared first because libdw's handle on `main_` refers to it.
  std::unique_ptr<DwarfImage> supplement_;
  std::unique_ptr<DwarfImage> main_;
  AddressRange code_;
};

}  // namespace profd
