#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profile/query/window.h"

namespace profd {

// Which samples are asked for, as it was typed in profctl's flags or in a URL's parameters.
struct Query {
  // What stands before a name in an error: "--" for a flag, and nothing for a parameter.
  std::string dashes = "--";

  std::optional<std::string> kind, alloc, event;
  TypedWindow window;
  std::vector<std::string> pids, threads, tasks, vm_tags, user_tags, classes;
  std::vector<std::string> services, units, containers;
  bool no_children = false;
};

// Sets the kind, the view and the event, where the query names them. An event implies its kind.
absl::Status ReadKind(const Query& query, v1::FetchRequest& request);

// Fails if the query has something that a profile of this kind cannot answer, or if the event
// that the kind needs is missing.
absl::Status CheckFitsKind(const Query& query, const v1::FetchRequest& request);

// Adds the filters but for the window, and the selection of targets.
absl::Status ReadFilters(const Query& query, v1::FetchRequest& request);

}  // namespace profd
