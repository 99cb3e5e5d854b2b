#pragma once

#include "runtimes/dart/image/symbol_list.h"

namespace profd::dart {

// Names the functions that matter most in a VM without symbols, as the runtime for compiled
// programs is shipped: its runtime entries and natives, from the tables that register them, and its
// collectors, from the timeline events that they emit. Each symbol is one address in its function.
SymbolList RecoverSymbols(const ObjectFile& vm);

}  // namespace profd::dart
