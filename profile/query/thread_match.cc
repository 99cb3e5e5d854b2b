#include "profile/query/thread_match.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/text.h"

namespace profd {
namespace {

// The kernel's TASK_COMM_LEN, less the NUL.
constexpr size_t kKeptBytes = 15;
// Enough of a pattern to spell that many bytes, with sets such as [0-9].
constexpr size_t kLongestStart = 64;

bool Matches(const std::string& pattern, const std::string& name) {
  return pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

// A cut inside a character leaves U+FFFD, which is longer than the bytes that it stands for.
bool MayBeCut(const std::string& name) {
  return name.size() == kKeptBytes || (name.size() > kKeptBytes && name.ends_with("\uFFFD"));
}

}  // namespace

ThreadMatch MatchThread(const std::string& wanted, const v1::Thread& thread) {
  const std::string& name = thread.name();
  if (wanted == std::to_string(thread.tid()) || Matches(wanted, name)) return ThreadMatch::kWhole;
  if (!MayBeCut(name)) return ThreadMatch::kNone;
  // Past a '*', a pattern could go on to match any name that was cut.
  const size_t longest = std::min({wanted.find('*'), wanted.size(), kLongestStart});
  for (size_t size = kKeptBytes; size <= longest; ++size) {
    if (Matches(ValidUtf8(wanted.substr(0, size)), name)) return ThreadMatch::kUpToTheCut;
  }
  return ThreadMatch::kNone;
}

}  // namespace profd
