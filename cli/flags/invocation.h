#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/client/client.h"
#include "cli/top/top_options.h"
#include "export/formats/format.h"
#include "profile/query/query.h"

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

// A command line that has been checked. Each command reads only its own fields.
struct Invocation {
  enum class Command {
    kPrint,
    kFetch,
    kShow,
    kTop,
    kDiff,
    kCallers,
    kAnnotate,
    kStatus,
    kStacks,
    kAttach,
    kDetach,
    kClear,
    kSet,
    kDoctor,
  };

  Command command = Command::kPrint;
  // What --help or --version prints.
  std::string text;
  Flags flags;
  Endpoint daemon;
  // A saved profile to read instead. For diff, the one from before.
  std::string file;

  // Its window is by this machine's clocks.
  v1::FetchRequest fetch;
  Format format = Format::kText;
  ExportOptions options;
  // Empty for stdout.
  std::string output;
  TopOptions top;
  // In percent.
  std::optional<double> fail_above;

  // For attach and detach. Doctor has at most one.
  std::vector<pid_t> pids;
  v1::SetRequest set;

  // True of the commands that write a whole profile in some format.
  bool is_export() const { return command == Command::kFetch || command == Command::kShow; }
  // True of all that get a profile.
  bool is_query() const {
    return is_export() || command == Command::kCallers || command == Command::kAnnotate;
  }
};

// Gives the values their meaning. An error names the flag, and what it takes.
absl::StatusOr<Invocation> Interpret(Invocation::Command command, const Flags& flags);

}  // namespace profd
