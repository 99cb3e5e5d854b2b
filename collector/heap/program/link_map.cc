#include "collector/heap/program/link_map.h"

#include <absl/container/flat_hash_set.h>
#include <elf.h>
#include <link.h>

#include <algorithm>
#include <optional>
#include <string>

#include "base/text.h"
#include "collector/heap/program/allocators.h"
#include "collector/heap/refusal.h"

namespace profd {
namespace {

constexpr int kMaxModules = 4096;

VirtualAddress AddressOf(const void* pointer) { return reinterpret_cast<VirtualAddress>(pointer); }

struct DynamicSection {
  // Offsets in `strings`.
  std::vector<uint64_t> needed;
  std::optional<uint64_t> soname;
  VirtualAddress strings = 0;
  // Only a program has it. The loader fills it in.
  std::optional<VirtualAddress> debug;
};

DynamicSection ReadDynamicSection(const TargetMemory& memory, VirtualAddress address) {
  constexpr uint64_t kPiece = 256;
  constexpr uint64_t kLargest = 4096 * sizeof(Elf64_Dyn);
  DynamicSection section;
  std::vector<uint8_t> bytes;
  for (uint64_t offset = 0; offset < kLargest; offset += sizeof(Elf64_Dyn)) {
    if (bytes.size() < offset + sizeof(Elf64_Dyn)) {
      const VirtualAddress at = address + bytes.size();
      const VirtualAddress last = address + offset + sizeof(Elf64_Dyn) - 1;
      const std::vector<uint8_t> piece = memory.ReadBytes({at, (last | (kPiece - 1)) + 1});
      if (piece.empty()) break;
      bytes.insert(bytes.end(), piece.begin(), piece.end());
    }
    const auto entry = ByteReader(Bytes(bytes).subspan(offset)).Read<Elf64_Dyn>();
    if (entry.d_tag == DT_NULL) break;
    if (entry.d_tag == DT_NEEDED) section.needed.push_back(entry.d_un.d_val);
    if (entry.d_tag == DT_SONAME) section.soname = entry.d_un.d_val;
    if (entry.d_tag == DT_STRTAB) section.strings = entry.d_un.d_ptr;
    if (entry.d_tag == DT_DEBUG) section.debug = entry.d_un.d_ptr;
  }
  return section;
}

struct LinkMap {
  VirtualAddress first = 0;
  // True if the loader is not adding to it.
  bool is_settled = false;
};

LinkMap FindGlibcLinkMap(const TargetMemory& memory, const LoadedModule& executable,
                         const LoadedModule& loader) {
  const LoadedModule::Symbol* symbol = loader.Find(kLoaderState);
  const std::optional<r_debug> state =
      memory.Read<r_debug>(ReadDynamicSection(memory, executable.dynamic_section().start)
                               .debug.value_or(symbol == nullptr ? 0 : symbol->address));
  if (!state) return {};
  return {AddressOf(state->r_map), state->r_state == r_debug::RT_CONSISTENT};
}

// The loader's own link is one of its variables, and is known by what it points to.
VirtualAddress FindOwnLink(const TargetMemory& memory, const LoadedModule& loader) {
  constexpr uint64_t kLargestData = 1 << 20;
  if (loader.segments().empty()) return 0;
  const AddressRange data = loader.segments().back().range;
  const VirtualAddress start = PageDown(data.start);
  const std::vector<uint8_t> bytes =
      memory.ReadBytes({start, std::min(data.end, start + kLargestData)});
  for (size_t at = 0; at + sizeof(link_map) <= bytes.size(); at += alignof(link_map)) {
    const auto link = ByteReader(Bytes(bytes).subspan(at)).Read<link_map>();
    if (AddressOf(link.l_ld) == loader.dynamic_section().start &&
        link.l_addr == PageDown(loader.segments().front().range.start)) {
      return start + at;
    }
  }
  return 0;
}

// musl fills in its r_debug only after its last system call, too late to catch a launched program.
// But it sets DT_DEBUG once it has mapped all modules. Empty until then.
LinkMap FindMuslLinkMap(const TargetMemory& memory, const LoadedModule& loader) {
  VirtualAddress address = FindOwnLink(memory, loader);
  for (int i = 0; i < kMaxModules; ++i) {
    const std::optional<link_map> link = memory.Read<link_map>(address);
    if (!link) break;
    if (link->l_prev == nullptr) {
      if (i == 0 || ReadDynamicSection(memory, AddressOf(link->l_ld)).debug == 0) break;
      return {address, true};
    }
    address = AddressOf(link->l_prev);
  }
  return {};
}

// Tells where the startup modules end: at the last one that an earlier one names in DT_NEEDED.
class Dependencies {
 public:
  explicit Dependencies(const TargetMemory& memory) : memory_(memory) {}

  // Returns whether it and all before it are startup modules.
  bool Add(const link_map& link, bool is_known_to_be) {
    const DynamicSection section = ReadDynamicSection(memory_, AddressOf(link.l_ld));
    // glibc relocates this address, and musl does not.
    const VirtualAddress strings =
        section.strings + (section.strings < link.l_addr ? link.l_addr : 0);
    bool is_needed = Provide(AddressOf(link.l_name));
    if (section.soname && Provide(strings + *section.soname)) is_needed = true;
    for (const uint64_t offset : section.needed) unconfirmed_.push_back(strings + offset);
    // Nothing names a preloaded library, so its needs count only once a later module is needed.
    if (!is_needed && !is_known_to_be) return false;
    for (const VirtualAddress address : std::exchange(unconfirmed_, {})) {
      if (++names_read_ > kMaxNames) break;
      std::string name(BaseName(memory_.ReadPath(address)));
      if (!provided_.contains(name)) missing_.insert(std::move(name));
    }
    return true;
  }

  bool are_met() const { return missing_.empty(); }

 private:
  static constexpr size_t kMaxNames = 1 << 16;

  bool Provide(VirtualAddress name) {
    return missing_.erase(*provided_.emplace(BaseName(memory_.ReadPath(name))).first) != 0;
  }

  const TargetMemory& memory_;
  absl::flat_hash_set<std::string> provided_;
  absl::flat_hash_set<std::string> missing_;
  std::vector<VirtualAddress> unconfirmed_;
  size_t names_read_ = 0;
};

}  // namespace

// A module joins the loader's list once it is wholly mapped.
absl::StatusOr<std::vector<VirtualAddress>> ListStartupModules(const TargetMemory& memory,
                                                               const LoadedModule& executable,
                                                               const LoadedModule& loader) {
  const LinkMap map = IsMuslLoader(loader) ? FindMuslLinkMap(memory, loader)
                                           : FindGlibcLinkMap(memory, executable, loader);
  Dependencies dependencies(memory);
  std::vector<VirtualAddress> modules;
  size_t startup_modules = 0;
  VirtualAddress next = map.first;
  // The loader comes after all preloaded libraries, even in a program that needs no library.
  bool has_loader = false;
  do {
    const std::optional<link_map> link = memory.Read<link_map>(next);
    if (!link) return StillLoading();
    next = AddressOf(link->l_next);
    modules.push_back(AddressOf(link->l_ld));
    const bool is_loader = modules.back() == loader.dynamic_section().start;
    has_loader |= is_loader;
    if (dependencies.Add(*link, modules.size() == 1 || is_loader)) startup_modules = modules.size();
  } while (next != 0 && !(has_loader && dependencies.are_met()) && modules.size() < kMaxModules);
  // A name stays unmet for good if it led to a file that was loaded under another.
  if (!dependencies.are_met() && !map.is_settled) return StillLoading();
  modules.resize(startup_modules);
  return modules;
}

}  // namespace profd
