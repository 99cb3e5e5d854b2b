#include "symbolizer/meaning.h"

#include <algorithm>

namespace profd {
namespace {

// A code map never retires a name, and gives an address's first owner its earlier samples too. So a
// name holds inside a file's code only if it was published while that file was there.
bool Applies(const Ownership& owner, const AddressSpace::Piece* piece) {
  if (owner.kind == Ownership::Kind::kNone) return false;
  if (piece == nullptr || piece->mapping->holds_generated_code()) return true;
  return owner.loaded.latest >= piece->lifetime.from &&
         owner.loaded.earliest < piece->lifetime.until;
}

}  // namespace

Meaning MeaningOf(VirtualAddress address, MonoTime time, const AddressSpace& space,
                  const CodeTimeline& code) {
  Meaning meaning{.piece = space.PieceAt(address, time)};
  Ownership owner = code.OwnerAt(address, time);
  meaning.valid_until =
      std::min(owner.valid_until, meaning.piece != nullptr ? meaning.piece->lifetime.until : time);
  if (Applies(owner, meaning.piece)) {
    meaning.generated = std::move(owner);
  } else if (meaning.piece != nullptr && meaning.piece->mapping->module != nullptr) {
    const Mapping& mapping = *meaning.piece->mapping;
    Module::Names names = mapping.module->NamesAt({address - mapping.address_bias});
    meaning.native = std::move(names.region);
    meaning.frames = std::move(names.frames);
    if (meaning.native) {
      meaning.native->range.start += mapping.address_bias;
      meaning.native->range.end += mapping.address_bias;
    }
  }
  return meaning;
}

}  // namespace profd
