#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "runtimes/dart/image/machine_code.h"
#include "runtimes/dart/image/symbol_list.h"
#include "symbolizer/elf/symbols/native_region.h"

namespace profd::dart {

// Where one build of the VM keeps a thread's tags.
struct ThreadLayout {
  int32_t thread_slot = 0;
  VmTagCode vm_tag;
  uint32_t user_tag_offset = 0;
  // That of UTF-16 strings is the next.
  uint32_t latin1_class_id = 0;
};

// The executable of a Dart VM, which is shipped stripped. It reads nothing until it is asked.
// Thread-safe.
class Vm {
 public:
  explicit Vm(std::shared_ptr<const ObjectFile> file) : file_(std::move(file)) {}

  // Names `region`, which is what the file's own tables say of the address, if they could not.
  void Name(FileAddress address, std::optional<NativeRegion>& region) const;
  // Empty unless a known function starts here.
  std::string_view FunctionStartingAt(FileAddress address) const;
  // Reads its symbol file now, if it has not yet.
  void LoadSymbols() const { symbols(); }
  // A sentence, if a symbol file is missing or cannot be used.
  const std::string& problem() const { return symbols().problem; }

  // `snapshot` is the compiled program that it runs, or null. UNAVAILABLE if that is needed.
  absl::StatusOr<ThreadLayout> DiscoverLayout(const ObjectFile* snapshot) const;

 private:
  struct Symbols {
    SymbolList exported;
    SymbolList internal;
    // Whether `internal` is from a symbol file, and not recovered.
    bool is_complete = false;
    std::string problem;
  };

  const Symbols& symbols() const;
  absl::StatusOr<SymbolList> ReadSymFile(const SymbolList& exported) const;
  absl::StatusOr<VmTagCode> DiscoverVmTag(const ObjectFile* snapshot) const;

  const std::shared_ptr<const ObjectFile> file_;
  mutable std::once_flag loaded_;
  mutable Symbols symbols_;
};

}  // namespace profd::dart
