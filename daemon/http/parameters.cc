#include "daemon/http/parameters.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>

#include "base/input/values.h"
#include "base/units.h"
#include "profile/near_matches.h"
#include "profile/query/fetch_window.h"

namespace profd {
namespace {

constexpr auto kLongestWait = std::chrono::hours(1);
constexpr auto kOfEveryProfile = std::to_array(
    {"seconds", "duration", "last", "from", "to", "target", "pid", "no-children", "service", "unit",
     "container", "thread", "task", "vm-tag", "user-tag", "debug"});

absl::Status BadParameter(const std::string& name, absl::string_view problem) {
  return absl::InvalidArgumentError(absl::StrCat("the parameter ", name, ": ", problem));
}

std::vector<std::string> ValuesOf(const HttpRequest& request, const std::string& name) {
  std::vector<std::string> values;
  for (const auto& [key, value] : request.parameters) {
    if (key == name) values.push_back(value);
  }
  return values;
}

// Scrapers may repeat `seconds`, with the same value.
absl::StatusOr<std::optional<std::string>> ValueOf(const HttpRequest& request,
                                                   const std::string& name) {
  const std::vector<std::string> values = ValuesOf(request, name);
  if (values.empty()) return std::nullopt;
  if (std::ranges::count(values, values[0]) == std::ssize(values)) return values[0];
  return BadParameter(name, "it has several values. Give one");
}

absl::StatusOr<TypedWindow> ReadWindow(const HttpRequest& request) {
  TypedWindow window;
  ASSIGN_OR_RETURN(window.duration, ValueOf(request, "duration"));
  ASSIGN_OR_RETURN(window.last, ValueOf(request, "last"));
  ASSIGN_OR_RETURN(window.from, ValueOf(request, "from"));
  ASSIGN_OR_RETURN(window.to, ValueOf(request, "to"));
  ASSIGN_OR_RETURN(const std::optional<std::string> seconds, ValueOf(request, "seconds"));
  if (!seconds) return window;
  if (window.duration || window.last || window.to) {
    return BadParameter("seconds", "a profile has one window. Leave out duration, last and to");
  }
  window.duration = *seconds + "s";
  const Duration length = ParseDuration(*window.duration).value_or(Duration());
  if (seconds->find_first_not_of("0123456789.") == std::string::npos && length > Duration() &&
      length <= kLongestWait) {
    return window;
  }
  return BadParameter("seconds", "give a number above 0 and up to 3600");
}

absl::StatusOr<Query> ReadQuery(const HttpRequest& request) {
  Query query{.dashes = "",
              .pids = ValuesOf(request, "pid"),
              .threads = ValuesOf(request, "thread"),
              .tasks = ValuesOf(request, "task"),
              .vm_tags = ValuesOf(request, "vm-tag"),
              .user_tags = ValuesOf(request, "user-tag"),
              .classes = ValuesOf(request, "class"),
              .services = ValuesOf(request, "service"),
              .units = ValuesOf(request, "unit"),
              .containers = ValuesOf(request, "container")};
  ASSIGN_OR_RETURN(const std::optional<std::string> alone, ValueOf(request, "no-children"));
  if (alone && !alone->empty() && alone != "1" && alone != "true") {
    return BadParameter("no-children", "give 1, or leave it out");
  }
  query.no_children = alone.has_value();
  ASSIGN_OR_RETURN(query.kind, ValueOf(request, "kind"));
  ASSIGN_OR_RETURN(query.alloc, ValueOf(request, "alloc"));
  ASSIGN_OR_RETURN(query.event, ValueOf(request, "event"));
  ASSIGN_OR_RETURN(query.window, ReadWindow(request));
  return query;
}

}  // namespace

absl::Status CheckParameters(const HttpRequest& request, absl::Span<const char* const> known) {
  for (const auto& [name, value] : request.parameters) {
    // From a stray '&'.
    if (name.empty() && value.empty()) continue;
    if (std::ranges::count(known, name) == 0) {
      return absl::InvalidArgumentError(
          absl::StrCat(request.path, " has no parameter ", Quoted(name), ". ",
                       known.empty() ? "It takes none" : "It takes " + absl::StrJoin(known, ", ")));
    }
    if (value.empty()) return BadParameter(name, "it has no value. Give one, or leave it out");
  }
  return {};
}

absl::StatusOr<std::vector<pid_t>> ReadTargets(const HttpRequest& request) {
  std::vector<pid_t> series;
  for (const std::string& text : ValuesOf(request, "target")) {
    const absl::Status status = AddPids(text, series);
    if (!status.ok()) return BadParameter("target", status.message());
  }
  return series;
}

absl::StatusOr<v1::FetchRequest> ReadFetch(const HttpRequest& request, v1::Kind kind,
                                           absl::Span<const char* const> own) {
  std::vector<const char*> known(own.begin(), own.end());
  known.insert(known.end(), kOfEveryProfile.begin(), kOfEveryProfile.end());
  RETURN_IF_ERROR(CheckParameters(request, known));
  ASSIGN_OR_RETURN(const std::optional<std::string> debug, ValueOf(request, "debug"));
  if (debug.value_or("0") != "0") {
    return BadParameter("debug", "there is no text form here. For text, use `profctl fetch`");
  }
  ASSIGN_OR_RETURN(const Query query, ReadQuery(request));
  v1::FetchRequest fetch;
  fetch.set_kind(kind);
  RETURN_IF_ERROR(ReadKind(query, fetch));
  RETURN_IF_ERROR(CheckFitsKind(query, fetch));
  RETURN_IF_ERROR(SetWindow(query.window, Clocks::Read(), query.dashes, fetch));
  if (WatchTime(fetch, Now()) > kLongestWait) {
    return BadParameter(query.window.from ? "from" : "duration",
                        "the window must end at most 1h from now");
  }
  RETURN_IF_ERROR(ReadFilters(query, fetch));
  ASSIGN_OR_RETURN(const std::vector<pid_t> series, ReadTargets(request));
  fetch.mutable_targets()->mutable_series()->Add(series.begin(), series.end());
  return fetch;
}

}  // namespace profd
