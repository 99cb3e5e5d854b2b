#include "runtimes/jvm/vm_flags.h"

#include <array>
#include <string>

namespace profd::jvm {
namespace {

// Several times what any version has.
constexpr uint64_t kMaxRows = 10'000;

class Tables {
 public:
  Tables(const MemoryReader& memory, absl::FunctionRef<VirtualAddress(std::string_view)> exported)
      : memory_(memory), exported_(exported) {}

  // 0 if it cannot be read.
  uint64_t Word(VirtualAddress address) const {
    uint64_t value = 0;
    memory_.Read(address, {reinterpret_cast<uint8_t*>(&value), sizeof(value)});
    return value;
  }

  // The start of the string that the word at `address` points to.
  std::string Name(VirtualAddress address) const {
    std::array<char, 32> text{};
    memory_.Read(Word(address), {reinterpret_cast<uint8_t*>(text.data()), text.size() - 1});
    return text.data();
  }

  // `table` is "Struct" or "Type". Returns a column of the row for `type` and, if given, `field`.
  std::optional<uint64_t> Find(const std::string& table, std::string_view type,
                               std::string_view field, const std::string& column) const {
    const auto variable = [&](const std::string& name) {
      return Word(exported_("gHotSpotVM" + table + name));
    };
    const uint64_t stride = variable("EntryArrayStride");
    const uint64_t type_name = variable("EntryTypeNameOffset");
    const uint64_t field_name = field.empty() ? 0 : variable("EntryFieldNameOffset");
    VirtualAddress row = variable("s");
    for (uint64_t i = 0; i < kMaxRows && Word(row + type_name) != 0; ++i, row += stride) {
      if (Name(row + type_name) == type && (field.empty() || Name(row + field_name) == field)) {
        return Word(row + variable("Entry" + column + "Offset"));
      }
    }
    return std::nullopt;
  }

 private:
  const MemoryReader& memory_;
  absl::FunctionRef<VirtualAddress(std::string_view)> exported_;
};

}  // namespace

std::optional<VmFlags> ReadVmFlags(const MemoryReader& memory,
                                   absl::FunctionRef<VirtualAddress(std::string_view)> exported) {
  const Tables tables(memory, exported);
  // The type had this name up to JDK 10, long before perf maps.
  if (tables.Find("Type", "Flag", "", "Size")) return VmFlags();
  const auto size = tables.Find("Type", "JVMFlag", "", "Size");
  const auto list = tables.Find("Struct", "JVMFlag", "flags", "Address");
  const auto count = tables.Find("Struct", "JVMFlag", "numFlags", "Address");
  const auto name = tables.Find("Struct", "JVMFlag", "_name", "Offset");
  const auto value = tables.Find("Struct", "JVMFlag", "_addr", "Offset");
  if (!size || !list || !count || !name || !value) return std::nullopt;

  VmFlags flags;
  VirtualAddress flag = tables.Word(*list);
  for (uint64_t left = std::min(tables.Word(*count), kMaxRows); left > 0; --left, flag += *size) {
    const auto is_set = [&] {
      std::array<uint8_t, 1> byte{};
      return memory.Read(tables.Word(flag + *value), byte) == 0 || byte[0] != 0;
    };
    const std::string text = tables.Name(flag + *name);
    if (text == "DisableAttachMechanism") flags.disables_attach = is_set();
    if (text == "ReduceSignalUsage") flags.reduces_signal_usage = is_set();
    // It came with the command that writes the map.
    if (text == "DumpPerfMapAtExit") flags.can_write_perf_map = true;
  }
  return flags;
}

}  // namespace profd::jvm
