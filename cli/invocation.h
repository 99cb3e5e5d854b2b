#pragma once

#include <string>

#include "export/export.h"
#include "proto/service.pb.h"

namespace profd {

// A command line that has been checked. Each command reads only its own fields.
struct Invocation {
  enum class Command {
    kPrint,
    kFetch,
    kCallers,
    kAnnotate,
    kStatus,
    kStacks,
    kAttach,
    kDetach,
    kClear,
    kSet,
  };

  Command command = Command::kPrint;
  // What --help or --version prints.
  std::string text;
  // Empty to search the usual places.
  std::string socket;

  v1::FetchRequest fetch;
  Format format = Format::kText;
  ExportOptions options;
  // Empty for stdout.
  std::string output;
  std::string function;

  bool json = false;
  int32_t pid = 0;
  v1::SetRequest set;

  // True of the commands that fetch a profile.
  bool is_query() const {
    return command == Command::kFetch || command == Command::kCallers ||
           command == Command::kAnnotate;
  }
};

}  // namespace profd
