#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/address.h"
#include "base/io/target_file.h"
#include "base/status.h"
#include "symbolizer/elf/frames/frame_table.h"
#include "symbolizer/elf/object_file.h"

namespace profd {

// What hooking needs to know of one ELF file in a process. Addresses are the process's.
class LoadedModule {
 public:
  struct Segment {
    AddressRange range;
    uint64_t file_offset = 0;
    uint64_t file_size = 0;

    bool executable = false;
  };

  struct Symbol {
    VirtualAddress address = 0;
    uint64_t size = 0;
    bool is_function = false;
    // Whether other modules can bind to it.
    bool exported = false;
  };

  using NameFilter = bool (*)(std::string_view);

  // `start` is where the first segment's page lies. Keeps only the symbols that are `wanted`.
  // If that is null, it reads none.
  static absl::StatusOr<LoadedModule> Read(const std::string& name, TargetFile file,
                                           VirtualAddress start, NameFilter wanted);

  const std::string& name() const { return name_; }
  const std::vector<Segment>& segments() const { return segments_; }
  // Empty if there is none.
  AddressRange dynamic_section() const { return dynamic_section_; }
  bool has_interpreter() const { return has_interpreter_; }
  bool has_symbol_table() const { return has_symbol_table_; }
  // Where the section headers end, in the file.
  uint64_t HeadersEnd() const;

  // Null unless the module defines it.
  const Symbol* Find(const std::string& name) const;
  bool Has(const std::string& name) const { return Find(name) != nullptr; }
  std::vector<std::string> NamesEndingIn(std::string_view suffix) const;

  // The start of the last function before `address` that has unwind data, or 0.
  VirtualAddress FunctionBefore(VirtualAddress address) const;

  // The bytes of `range` as they were when the file was mapped. It must lie in one segment's pages.
  std::vector<uint8_t> OriginalBytes(AddressRange range) const;

 private:
  void ReadSegments(VirtualAddress start);
  absl::Status ReadSymbols(uint32_t table_type, NameFilter wanted);
  void AddSymbol(std::string_view name, const Elf64_Sym& symbol, bool dynamic);

  std::string name_;
  std::shared_ptr<const ObjectFile> file_;
  // Added to an address in the file, it gives that in the process.
  uint64_t bias_ = 0;
  std::vector<Segment> segments_;
  AddressRange dynamic_section_;
  // Null if the file has no .eh_frame_hdr.
  std::unique_ptr<FrameTable> unwind_entries_;
  bool has_interpreter_ = false;
  bool has_symbol_table_ = false;

  absl::flat_hash_map<std::string, Symbol> symbols_;
};

constexpr uint64_t PageDown(uint64_t address) { return address & ~uint64_t{4095}; }
constexpr uint64_t PageUp(uint64_t address) { return PageDown(address + 4095); }

}  // namespace profd
