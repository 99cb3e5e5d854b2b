#pragma once

#include <memory>
#include <span>

#include "symbolizer/elf/object_file.h"

namespace profd {

// The DWARF section ".debug_" + `suffix`, under that name or its older compressed one. Null if the
// file has neither.
const Section* FindDebugSection(const ObjectFile& file, std::string_view suffix);

bool IsCompressed(const Section& section);

// The size of a section's contents. It fails rather than believe an absurd one.
absl::StatusOr<uint64_t> ExpandedSize(const ObjectFile& file, const Section& section);

// Reads a section, plain or compressed with zlib or zstd. `into` has its expanded size.
absl::Status Expand(const ObjectFile& file, const Section& section, std::span<uint8_t> into);

// The ELF file of symbols that is packed into .gnu_debugdata. Null if there is no such section.
absl::StatusOr<std::shared_ptr<const ObjectFile>> OpenMiniDebugInfo(const ObjectFile& file);

}  // namespace profd
