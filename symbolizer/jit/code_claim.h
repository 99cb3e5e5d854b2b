#pragma once

#include "symbolizer/jit/jit_code.h"

namespace profd {

// What one source of names says of an address at a time.
struct CodeClaim {
  Ownership owner;
  // With Kind::kReused, when the owner changed.
  Moment change;
  // The source has only passed on what the process had at its fork.
  bool is_inherited = false;
  // The source saw other code there first, which was gone by the time that it was read.
  bool had_predecessor = false;
  // The source tells when code is gone, as the SDK does. Maps and jitdumps do not.
  bool is_known_live = false;
};

// Settles two sources' claims on one address at `time`. The code that was loaded later owns it.
// Where both name the same code, `first` is preferred. Where they name different code in no known
// order, the address is reused.
CodeClaim Prevailing(const CodeClaim& first, const CodeClaim& second, MonoTime time);

}  // namespace profd
