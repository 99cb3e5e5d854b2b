#include "runtimes/jvm/vm/vm_structs.h"

namespace profd::jvm {
namespace {

// A JVM has about 1,000 in each table.
constexpr uint64_t kMaxEntries = 4096;
constexpr uint64_t kLargestClass = 1 << 14;

Field FieldOfType(uint32_t offset, std::string_view type) {
  if (type.starts_with("volatile ")) type.remove_prefix(type.find(' ') + 1);
  if (type == "bool" || type == "CompLevel") return {offset, 1};
  if (type == "u2" || type == "uint16_t" || type == "unsigned short") return {offset, 2};
  if (type == "int16_t") return {offset, 2, true};
  if (type == "int") return {offset, 4, true};
  const bool is_word = type.find('*') != std::string_view::npos || type == "address" ||
                       type == "oop" || type == "OopHandle";
  return {offset, static_cast<uint8_t>(is_word ? 8 : 4)};
}

template <typename Value>
Value FirstOf(const absl::flat_hash_map<std::string, Value>& values, VmStructs::Names names) {
  for (const char* name : names) {
    if (const auto found = values.find(name); found != values.end()) return found->second;
  }
  return {};
}

}  // namespace

VmExports FindVmExports(absl::FunctionRef<VirtualAddress(std::string_view)> find) {
  VmExports exports;
  for (const char* name :
       {"Structs", "StructEntryArrayStride", "StructEntryTypeNameOffset",
        "StructEntryFieldNameOffset", "StructEntryTypeStringOffset", "StructEntryIsStaticOffset",
        "StructEntryOffsetOffset", "StructEntryAddressOffset", "Types", "TypeEntryArrayStride",
        "TypeEntryTypeNameOffset", "TypeEntrySizeOffset"}) {
    exports[name] = find(std::string("gHotSpotVM") + name);
  }
  return exports;
}

VmStructs::VmStructs(const MemoryReader& memory, const VmExports& exports) {
  absl::flat_hash_map<std::string, uint64_t> values;
  for (const auto& [name, address] : exports) values[name] = Peek(memory, address);
  const auto text = [&](VirtualAddress entry, const char* column) {
    return PeekString(memory, Peek(memory, entry + values[column]));
  };

  for (uint64_t index = 0; index < kMaxEntries; ++index) {
    const VirtualAddress entry = values["Structs"] + index * values["StructEntryArrayStride"];
    std::string name = text(entry, "StructEntryTypeNameOffset");
    if (name.empty()) break;
    name.append("::").append(text(entry, "StructEntryFieldNameOffset"));
    const uint64_t offset = Peek(memory, entry + values["StructEntryOffsetOffset"]);
    if (Peek<int32_t>(memory, entry + values["StructEntryIsStaticOffset"]) != 0) {
      statics_[name] = Peek(memory, entry + values["StructEntryAddressOffset"]);
    } else if (offset < kLargestClass) {
      fields_[name] = FieldOfType(offset, text(entry, "StructEntryTypeStringOffset"));
    }
  }
  for (uint64_t index = 0; index < kMaxEntries; ++index) {
    const VirtualAddress entry = values["Types"] + index * values["TypeEntryArrayStride"];
    const std::string name = text(entry, "TypeEntryTypeNameOffset");
    if (name.empty()) break;
    const uint64_t size = Peek(memory, entry + values["TypeEntrySizeOffset"]);
    if (size < kLargestClass) sizes_[name] = size;
  }
}

Field VmStructs::FieldOf(Names names) const { return FirstOf(fields_, names); }

VirtualAddress VmStructs::AddressOf(Names names) const { return FirstOf(statics_, names); }

uint32_t VmStructs::SizeOf(Names types) const { return FirstOf(sizes_, types); }

}  // namespace profd::jvm
