#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "cli/flags/invocation.h"

namespace profd {

// The values on a command line, as they were typed.
struct Flags {
  using Value = std::optional<std::string>;
  using Values = std::vector<std::string>;

  Value socket, connect, tls_ca, tls_cert, tls_key, file;
  Query query;
  Value tags, tree, by, frames;
  bool transitions = false;
  bool show_invisible = false;
  bool no_inline = false;
  Value format, output, function;
  Value interval, count, after, fail_above;
  bool absolute = false;
  bool json = false;
  // The arguments of attach, detach and doctor.
  Values pids;
  Value period, depth, off_cpu, native_alloc, class_alloc, alloc_interval;
};

// Gives the values their meaning. An error names the flag, and what it takes.
absl::StatusOr<Invocation> Interpret(Invocation::Command command, const Flags& flags);

}  // namespace profd
