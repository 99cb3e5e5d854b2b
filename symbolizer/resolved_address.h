#pragma once

#include <optional>
#include <string>
#include <vector>

#include "symbolizer/address_space.h"
#include "symbolizer/frame_namer.h"
#include "symbolizer/jit/code_timeline.h"

namespace profd {

// A code region that something names.
struct NamedRegion {
  enum class Kind : uint8_t { kNative, kManaged, kReused };

  Kind kind = Kind::kNative;
  // In the process's addresses.
  AddressRange range;
  // Empty if it is reused.
  std::string name;
  // Native code has no tier, unless it is a linkage stub.
  JitCode::Tier tier = JitCode::Tier::kUnknown;
  bool invisible = false;
  // Whether a file holds its name. Otherwise the program published it.
  bool is_from_file = false;
  // For published code: whether it has since been unloaded or overwritten.
  bool dead = false;
  // When it came to be there.
  MonoTime since;
};

// What an address meant at a time.
struct ResolvedAddress {
  // The memory that held it. Null if none is known.
  const AddressSpace::Piece* piece = nullptr;
  // Empty if nothing names it.
  std::optional<NamedRegion> region;
  // The innermost inlined function first, and the region's own last. Empty if `region` is.
  std::vector<SourceFrame> frames;
  // Other code may have been there, so the step to its caller may have been wrong too.
  bool is_in_doubt = false;
  // Whether every address of the region means the same.
  bool is_uniform = false;
  // It means the same at all later times before this one.
  MonoTime valid_until;

  // Whether it is a runtime's compiled code, named or not.
  bool is_managed() const {
    if (!region) return piece != nullptr && piece->mapping->holds_generated_code();
    if (region->kind == NamedRegion::Kind::kReused) return !region->is_from_file;
    return region->kind == NamedRegion::Kind::kManaged;
  }
};

// What the program has published overrules its files, whose symbols a runtime's own code may lack.
// `namer` may be null. The result points into
// `space`.
ResolvedAddress ResolveAddress(VirtualAddress address, MonoTime time, const AddressSpace& space,
                               const CodeTimeline& code, const FrameNamer* namer, NameDepth depth);

}  // namespace profd
