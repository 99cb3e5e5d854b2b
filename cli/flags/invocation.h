#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/client/endpoint.h"
#include "cli/top/top_options.h"
#include "export/formats/format.h"
#include "profile/query/query.h"

namespace profd {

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

  // `file` is the profile from before.
  struct Diff {
    std::string after;
    bool absolute = false;
    // In percent.
    std::optional<double> fail_above;
  };

  Command command = Command::kPrint;
  // What --help or --version prints.
  std::string text;
  Endpoint daemon;
  // A saved profile to read instead.
  std::string file;

  v1::FetchRequest fetch;
  // As typed. It is in `fetch` too, but by this machine's clocks.
  Query query;
  Format format = Format::kText;
  ExportOptions options;
  // Empty for stdout.
  std::string output;
  std::string function;
  TopOptions top;
  Diff diff;

  bool json = false;
  // For attach and detach. Doctor has at most one.
  std::vector<pid_t> pids;
  // For attach.
  bool no_children = false;
  v1::SetRequest set;

  // True of the commands that write a whole profile in some format.
  bool is_export() const { return command == Command::kFetch || command == Command::kShow; }
  // True of all that get a profile.
  bool is_query() const {
    return is_export() || command == Command::kCallers || command == Command::kAnnotate;
  }
};

}  // namespace profd
