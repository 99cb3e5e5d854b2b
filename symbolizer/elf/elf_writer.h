#pragma once

#include <memory>
#include <string>
#include <vector>

#include "symbolizer/elf/object_file.h"

namespace profd::testing {

template <typename T>
std::string Raw(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

// Makes an ELF file without segments, of sections that need not make sense.
class ElfWriter {
 public:
  // Returns its index. A size in `header` is claimed in place of the true one.
  uint32_t Add(const std::string& name, std::string_view contents,
               Elf64_Shdr header = {.sh_type = SHT_PROGBITS});
  void AddCode(uint64_t address, std::string_view code);
  // Adds .symtab and .strtab.
  void AddFunctions(const std::vector<std::pair<AddressRange, std::string>>& functions);

  std::string Finish() const;

 private:
  std::vector<Elf64_Shdr> sections_ = {{}};
  std::string names_{'\0'};
  std::string contents_;
};

// A file in memory, which ends in a hole if `size` is larger than `bytes`.
ScopedFd MemoryFile(std::string_view bytes, uint64_t size = 0);

// Throws if it fails.
std::shared_ptr<const ObjectFile> OpenInMemory(std::string_view bytes, uint64_t size = 0);

}  // namespace profd::testing
