#pragma once

#include "base/status.h"
#include "cli/client/client.h"
#include "cli/top/top_options.h"
#include "proto/service.pb.h"

namespace profd {

// Shows what `fetch` selects until the user quits: on the whole screen if `out` is a terminal, and
// otherwise as one table after another. Call it before any other thread starts, or a signal could
// reach that thread and end the program before the terminal is restored.
absl::Status RunTop(const Endpoint& daemon, const v1::FetchRequest& fetch,
                    const TopOptions& options, int out);

}  // namespace profd
