#pragma once

#include <sys/types.h>

#include <string>

#include "base/status.h"
#include "export/options.h"
#include "proto/service.pb.h"

namespace profd {

struct Diagnosis {
  std::string text;
  // An error if no CPU profile can be had, by a daemon of one's own or by the one that answers.
  absl::Status verdict;
};

// What this user can profile here, and the command that would allow more. `daemon` is the status of
// the one that answers, or why none does. `pid` is a process to check too, or 0. It may sample
// that for a moment, but never stops it or writes to it.
Diagnosis Diagnose(const absl::StatusOr<v1::GetStatusResponse>& daemon, pid_t pid,
                   const ExportOptions& options);

}  // namespace profd
