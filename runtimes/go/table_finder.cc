#include "runtimes/go/table_finder.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include "base/byte_reader.h"

namespace profd {
namespace {

// In runtime.moduledata, which starts with the address of the table: its field `text`.
constexpr uint64_t kTextInModule = 22 * sizeof(uint64_t);

bool IsData(const Section& section) {
  return section.header.sh_type == SHT_PROGBITS &&
         (section.header.sh_addr != 0 || section.name == ".rodata");
}

bool HasGoNote(const ObjectFile& file, const Section& notes) {
  // The type of Go's build id, and the name of its owner.
  constexpr std::string_view kNote("\4\0\0\0Go\0\0", 8);
  std::string bytes(std::min<uint64_t>(notes.header.sh_size, 1024), '\0');
  return file.Read(notes, 0, {reinterpret_cast<uint8_t*>(bytes.data()), bytes.size()}).ok() &&
         bytes.find(kNote) != std::string::npos;
}

class Finder {
 public:
  explicit Finder(const ObjectFile& file) : file_(file) {}

  std::optional<GoTable> Find() {
    std::optional<GoTable> table = FindHeader();
    if (!table) return std::nullopt;
    uint64_t& text_start = table->header.text_start;
    const uint64_t address = table->section.header.sh_addr;
    // Go 1.26 leaves the header's field empty.
    const Section* own_module = file_.FindSection(".go.module");
    if (text_start == 0 && own_module == nullptr)
      text_start = PointerAt(address + offsetof(GoTableHeader, text_start));
    if (text_start == 0) {
      const std::optional<uint64_t> module =
          own_module != nullptr ? own_module->header.sh_addr : FindPointerTo(address);
      if (module) text_start = PointerAt(*module + kTextInModule);
    }
    const auto holds_text = [&](const Section& section) {
      return section.is_code() && section.addresses().Contains(text_start);
    };
    return std::ranges::any_of(file_.sections(), holds_text) ? table : std::nullopt;
  }

 private:
  std::optional<GoTable> FindHeader() {
    for (const char* name : {".gopclntab", ".data.rel.ro.gopclntab"}) {
      if (const Section* section = file_.FindSection(name)) return TableAt(*section, 0);
    }
    // An external linker merges the second into its neighbours.
    if (file_.FindSection(".go.buildinfo") != nullptr) {
      const Section* section = file_.FindSection(".data.rel.ro");
      return section != nullptr ? SearchForTable(*section) : std::nullopt;
    }
    // A file without section headers has these in their place.
    const Section* notes = file_.FindSection(".note");
    const auto is_go_note = [&](const Section& section) {
      return section.name == notes->name && HasGoNote(file_, section);
    };
    if (notes == nullptr || std::ranges::none_of(file_.sections(), is_go_note)) return std::nullopt;
    for (const Section& section : file_.sections()) {
      if (auto table = IsData(section) ? SearchForTable(section) : std::nullopt) return table;
    }
    return std::nullopt;
  }

  std::optional<GoTable> TableAt(Section section, uint64_t offset) const {
    const auto header = file_.ReadValue<GoTableHeader>(section, offset);
    section.header.sh_addr += offset;
    section.header.sh_offset += offset;
    section.header.sh_size -= offset;
    const uint64_t last_part = std::max({header.names, header.value_tables, header.functions});
    if ((header.magic != GoTableHeader::kMagicSince118 &&
         header.magic != GoTableHeader::kMagicSince120) ||
        header.pointer_size != sizeof(uint64_t) || last_part >= section.header.sh_size ||
        header.function_count > section.header.sh_size / sizeof(uint64_t)) {
      return std::nullopt;
    }
    return GoTable{std::move(section), header};
  }

  std::optional<GoTable> SearchForTable(const Section& section) {
    // The header's first word, for x86-64, without the bit in which the two magics differ.
    constexpr uint64_t kFirstWord = 0x0801'0000'ffff'fff0;
    std::optional<GoTable> table;
    Search<uint64_t>(section, [&](uint64_t word, uint64_t offset) {
      if ((word & ~uint64_t{1}) != kFirstWord) return false;
      bytes_left_ -= std::min(bytes_left_, kBytesPerRead);
      table = TableAt(section, offset);
      return table.has_value();
    });
    return table;
  }

  // lld leaves a pointer empty if a relocation will fill it. 0 if there is neither.
  uint64_t PointerAt(uint64_t address) {
    const auto value = ByteReader(file_.BytesAt({address}, sizeof(uint64_t))).Read<uint64_t>();
    if (value != 0) return value;
    return FindRelocation([&](const Elf64_Rela& it) { return it.r_offset == address; }).r_addend;
  }

  std::optional<uint64_t> FindPointerTo(uint64_t address) {
    const Elf64_Rela relocation =
        FindRelocation([&](const Elf64_Rela& it) { return std::cmp_equal(it.r_addend, address); });
    std::optional<uint64_t> found;
    if (relocation.r_offset != 0) return relocation.r_offset;
    for (const Section& section : file_.sections()) {
      if (found || !IsData(section) || (section.header.sh_flags & SHF_WRITE) == 0) continue;
      Search<uint64_t>(section, [&](uint64_t word, uint64_t offset) {
        if (word == address) found = section.header.sh_addr + offset;
        return found.has_value();
      });
    }
    return found;
  }

  // All zero if there is none.
  template <typename Predicate>
  Elf64_Rela FindRelocation(Predicate is_wanted) {
    Elf64_Rela found{};
    const Section* section = file_.FindSection(".rela.dyn");
    if (section == nullptr) return found;
    Search<Elf64_Rela>(*section, [&](const Elf64_Rela& relocation, uint64_t /*offset*/) {
      if (!is_wanted(relocation)) return false;
      found = relocation;
      return true;
    });
    return found;
  }

  // Calls `visit(item, offset)` for the section's aligned items, until it returns true.
  template <typename T, typename Visit>
  void Search(const Section& section, Visit visit) {
    std::vector<T> items;
    for (uint64_t at = -section.header.sh_addr % alignof(T); at < section.header.sh_size;) {
      const uint64_t size = std::min({section.header.sh_size - at, kBytesPerRead, bytes_left_});
      items.resize(size / sizeof(T));
      const std::span bytes(reinterpret_cast<uint8_t*>(items.data()), items.size() * sizeof(T));
      if (items.empty() || !file_.Read(section, at, bytes).ok()) return;
      bytes_left_ -= size;
      for (const T& item : items) {
        if (bytes_left_ == 0 || visit(item, std::exchange(at, at + sizeof(T)))) return;
      }
    }
  }

  static constexpr uint64_t kBytesPerRead = 64 << 10;

  const ObjectFile& file_;
  // For all searches together, since sampling waits for them.
  uint64_t bytes_left_ = 128 << 20;
};

}  // namespace

std::optional<GoTable> FindGoTable(const ObjectFile& file) { return Finder(file).Find(); }

}  // namespace profd
