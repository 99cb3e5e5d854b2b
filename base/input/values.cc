#include "base/input/values.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"

namespace profd {
namespace {

bool IsNumber(const std::string& word) {
  return !word.empty() && std::ranges::all_of(word, absl::ascii_isdigit);
}

}  // namespace

absl::StatusOr<int> Choose(const std::string& value, absl::Span<const char* const> choices) {
  std::string list;
  int position = 0;
  for (const char* choice : choices) {
    if (absl::EqualsIgnoreCase(value, choice)) return position;
    if (position++ > 0) list += position == static_cast<int>(choices.size()) ? " or " : ", ";
    list += choice;
  }
  return absl::InvalidArgumentError("takes " + list + ", not '" + Printable(value) + "'");
}

absl::Status AddPids(const std::string& text, std::vector<pid_t>& pids) {
  const std::vector<std::string> words =
      absl::StrSplit(text, absl::ByAnyChar(", \t\r\n"), absl::SkipEmpty());
  if (words.empty()) {
    return absl::InvalidArgumentError(
        "the list of process ids is empty. Find one with `pgrep -a NAME`");
  }
  for (const std::string& word : words) {
    pid_t pid = 0;
    if (!absl::SimpleAtoi(word, &pid) || pid <= 0) {
      return absl::InvalidArgumentError("'" + Printable(word) +
                                        "' is not a process id. Find one with `pgrep -a NAME`");
    }
    const auto place = std::ranges::lower_bound(pids, pid);
    if (place == pids.end() || *place != pid) pids.insert(place, pid);
  }
  return {};
}

std::vector<std::string> JoinPidArguments(const std::vector<std::string>& arguments) {
  std::vector<std::string> joined;
  bool after_pids = false;
  for (const std::string& word : arguments) {
    if (after_pids && IsNumber(word)) {
      joined.back() += "," + word;
      continue;
    }
    after_pids = word.starts_with("--pid=") || (!joined.empty() && joined.back() == "--pid");
    joined.push_back(word);
  }
  return joined;
}

absl::StatusOr<std::string> ParsePath(const std::string& text) {
  if (text.empty()) return absl::InvalidArgumentError("the path is empty");
  if (text[0] != '~' && text[0] != '$') return text;
  const std::string first = text.substr(0, text.find('/'));
  const char* home = getenv("HOME");
  if (first == "~" && home != nullptr && home[0] == '/') return home + text.substr(1);
  return absl::InvalidArgumentError((first == "~"
                                         ? "HOME is not set, so '~' means nothing here"
                                         : "only a shell expands '" + Printable(first) + "'") +
                                    ". Write the path in full");
}

}  // namespace profd
