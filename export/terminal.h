#pragma once

#include "export/options.h"

namespace profd {

// True of a terminal that understands escape sequences.
bool TakesEscapes(int fd);

// `options` with the width of $COLUMNS or of the terminal, and with colour if `fd` is a terminal
// and $NO_COLOR is not set.
ExportOptions OptionsForTerminal(int fd, ExportOptions options = {});

}  // namespace profd
