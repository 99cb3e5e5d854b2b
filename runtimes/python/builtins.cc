#include "runtimes/python/builtins.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/byte_reader.h"

namespace profd::python {
namespace {

constexpr uint64_t kLargestSection = uint64_t{16} << 20;
constexpr size_t kLongestName = 64;
constexpr size_t kMaxBuiltins = 1 << 14;

// The ways to pass arguments, with METH_CLASS or METH_STATIC or neither. METH_COEXIST is left out:
// such a function also serves an operator, as a dict's `__getitem__` does.
bool AreMethodFlags(uint64_t flags) {
  constexpr std::array<uint64_t, 7> kConventions = {1, 3, 4, 8, 0x80, 0x82, 0x282};
  return std::ranges::count(kConventions, flags & ~uint64_t{0x30}) > 0;
}

// As they are once the file is loaded at its own addresses.
std::vector<uint64_t> WordsOf(const ObjectFile& file, const Section& data) {
  const std::vector<uint8_t> bytes = file.ReadIfSmall(&data, kLargestSection);
  std::vector<uint64_t> words(bytes.size() / sizeof(uint64_t));
  if (words.empty()) return words;
  std::memcpy(words.data(), bytes.data(), words.size() * sizeof(uint64_t));
  const Section* relocations = file.FindSection(".rela.dyn");
  if (relocations == nullptr || relocations->header.sh_size > kLargestSection) return words;
  const auto apply = [&](const Elf64_Rela& relocation) {
    const uint64_t index = (relocation.r_offset - data.header.sh_addr) / sizeof(uint64_t);
    if (index < words.size() && ELF64_R_SYM(relocation.r_info) == 0) {
      words[index] = relocation.r_addend;
    }
  };
  file.ForEach<Elf64_Rela>(*relocations, apply).IgnoreError();
  return words;
}

}  // namespace

Builtins::Builtins(const ObjectFile& file) {
  const Section* data = file.FindSection(".data");
  const Section* code = file.FindSection(".text");
  const Section* constants = file.FindSection(".rodata");
  if (data == nullptr || code == nullptr || constants == nullptr) return;
  const std::vector<uint64_t> words = WordsOf(file, *data);
  const std::vector<uint8_t> text = file.ReadIfSmall(constants, kLargestSection);
  // A PyMethodDef starts with its name, its function and its flags.
  for (size_t at = 0; at + 2 < words.size() && names_.size() < kMaxBuiltins; ++at) {
    const uint64_t offset = words[at] - constants->header.sh_addr;
    if (offset >= text.size() || !code->addresses().Contains(words[at + 1]) ||
        !AreMethodFlags(words[at + 2])) {
      continue;
    }
    const Bytes room = Bytes(text).subspan(offset, std::min(text.size() - offset, kLongestName));
    const std::string_view name = ByteReader(room).ReadString();
    if (std::ranges::all_of(name, [](char it) { return it == '_' || absl::ascii_isalnum(it); })) {
      names_.try_emplace(words[at + 1], name);
    }
  }
}

std::string Builtins::NameAt(FileAddress function) const {
  const auto found = names_.find(function.value);
  return found != names_.end() ? found->second : "";
}

}  // namespace profd::python
