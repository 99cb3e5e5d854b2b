#include "runtimes/dart/image/recovered_symbols.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>

#include "runtimes/dart/image/machine_code.h"

namespace profd::dart {
namespace {

// Both are far beyond a real VM.
constexpr uint64_t kLargestSection = 32 << 20;
constexpr size_t kMaxFound = 1 << 15;
constexpr size_t kLongestName = 128;
// A native's entry is its name, its function and its argument count.
constexpr uint64_t kNativeEntryBytes = 24;

using Found = std::vector<std::pair<AddressRange, std::string>>;

struct Event {
  std::string_view name;
  std::string_view function;
};
constexpr std::array<Event, 7> kEvents = {{
    {"CollectNewGeneration", "dart::Heap::CollectNewSpaceGarbage"},
    {"CollectOldGeneration", "dart::Heap::CollectOldSpaceGarbage"},
    {"StartConcurrentMarking", "dart::Heap::StartConcurrentMarking"},
    {"ConcurrentMark", "dart::ConcurrentMarkTask::Run"},
    {"ConcurrentSweep", "dart::ConcurrentSweeperTask::Run"},
    {"ParallelMark", "dart::ParallelMarkTask::RunEnteredIsolateGroup"},
    {"ParallelScavenge", "dart::ScavengerTask::RunEnteredIsolateGroup"},
}};

// A section's contents. Empty if it is missing.
struct Contents {
  Contents(const ObjectFile& file, std::string_view name) {
    const Section* section = file.FindSection(name);
    bytes = file.ReadIfSmall(section, kLargestSection);
    if (!bytes.empty()) range = {section->header.sh_addr, section->header.sh_addr + bytes.size()};
  }

  // Empty unless a name such as "File_Open" is there.
  std::string_view IdentifierAt(uint64_t address) const {
    if (!range.Contains(address)) return {};
    const Bytes rest = Bytes(bytes).subspan(address - range.start);
    const std::string_view text =
        ByteReader(rest.first(std::min(rest.size(), kLongestName))).ReadString();
    const auto is_part = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
    return std::ranges::all_of(text, is_part) ? text : std::string_view();
  }

  std::vector<uint8_t> bytes;
  AddressRange range;
};

void Add(Found& found, uint64_t address, std::string name) {
  if (found.size() < kMaxFound) found.emplace_back(AddressRange{address, address}, std::move(name));
}

// A static constructor stores each runtime entry's name, and then its function.
void FindInCode(const Contents& code, const Contents& strings, Found& found) {
  Reference previous;
  for (const Reference& reference : FindReferences(code.bytes, code.range.start)) {
    if (previous.stored_at != 0 && reference.stored_at == previous.stored_at + sizeof(uint64_t) &&
        code.range.Contains(reference.to)) {
      const std::string_view name = strings.IdentifierAt(previous.to);
      if (name.starts_with("DRT_") || name.starts_with("DLRT_")) {
        Add(found, reference.to, std::string(name));
      }
    }
    const auto* event =
        std::ranges::find(kEvents, strings.IdentifierAt(reference.to), &Event::name);
    if (event != kEvents.end()) Add(found, reference.from, std::string(event->function));
    previous = reference;
  }
}

void FindNatives(const Contents& relocations, const Contents& code, const Contents& strings,
                 Found& found) {
  absl::flat_hash_map<uint64_t, uint64_t> pointers;
  for (ByteReader reader(relocations.bytes); reader.remaining() >= sizeof(Elf64_Rela);) {
    const auto relocation = reader.Read<Elf64_Rela>();
    if (ELF64_R_SYM(relocation.r_info) == 0) pointers[relocation.r_offset] = relocation.r_addend;
  }
  const auto pointer_at = [&](uint64_t slot) {
    const auto pointer = pointers.find(slot);
    return pointer == pointers.end() ? 0 : pointer->second;
  };
  const auto name_of_entry = [&](uint64_t slot) {
    const std::string_view name = strings.IdentifierAt(pointer_at(slot));
    const bool is_entry = name.find('_') != std::string_view::npos &&
                          code.range.Contains(pointer_at(slot + 8)) && pointer_at(slot + 16) == 0;
    return is_entry ? name : std::string_view();
  };
  for (const auto& [slot, unused] : pointers) {
    const std::string_view name = name_of_entry(slot);
    if (name.empty() || (name_of_entry(slot - kNativeEntryBytes).empty() &&
                         name_of_entry(slot + kNativeEntryBytes).empty())) {
      continue;
    }
    Add(found, pointer_at(slot + 8), "native " + std::string(name));
  }
}

}  // namespace

SymbolList RecoverSymbols(const ObjectFile& vm) {
  const Contents code(vm, ".text");
  const Contents strings(vm, ".rodata");
  Found found;
  FindInCode(code, strings, found);
  FindNatives(Contents(vm, ".rela.dyn"), code, strings, found);
  std::ranges::sort(found);
  return SymbolList(found);
}

}  // namespace profd::dart
