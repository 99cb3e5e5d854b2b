#pragma once

#include <absl/container/btree_map.h>

#include <memory>
#include <string>
#include <vector>

#include "base/clock.h"
#include "symbolizer/module.h"
#include "symbolizer/unwind/unwinder.h"

namespace profd {

// Executable memory, as it was mapped.
struct Mapping {
  AddressRange range;
  uint64_t file_offset = 0;
  // Empty for anonymous memory.
  std::string path;
  // Null unless it maps the code of an ELF file that could be read.
  std::shared_ptr<Module> module;
  // Subtracted from an address, this gives the ELF file's own. Mappings of one file may differ.
  uint64_t address_bias = 0;
  // It maps a file that could not be read.
  bool unreadable = false;

  bool holds_generated_code() const { return module == nullptr && !unreadable; }
};

// What was mapped where in one program, now and whenever a stored sample was taken.
// Owned by the ingest thread. A fetch works on a copy.
class AddressSpace final : public CodeLayout {
 public:
  // The part of a mapping that nothing replaced during `lifetime`.
  struct Piece {
    AddressRange range;
    std::shared_ptr<const Mapping> mapping;
    TimeRange lifetime;
    // Whether a frame lay in it. Otherwise it is forgotten once it is replaced.
    bool sampled = false;
  };

  // Calls come in time order. Mapping the same thing again, as mprotect reports it, changes
  // nothing.
  void Map(Mapping mapping, MonoTime when);
  // The program has ended.
  void UnmapAll(MonoTime when);
  // What a forked child starts with.
  AddressSpace Inherit() const;

  // Forgets what was gone by `time`, which no stored sample precedes.
  void ForgetBefore(MonoTime time);

  // For the present. It notes that the piece was sampled.
  std::optional<CodeSpan> SpanAt(VirtualAddress address) override;

  // Null if nothing is known to have been there.
  const Piece* PieceAt(VirtualAddress address, MonoTime time) const;

  // The files that frames lay in, each once.
  std::vector<std::shared_ptr<Module>> SampledModules() const;

 private:
  void Retire(Piece piece, MonoTime when);

  // By the end of their ranges.
  absl::btree_map<VirtualAddress, Piece> live_;
  // In order of death.
  std::vector<Piece> dead_;
};

}  // namespace profd
