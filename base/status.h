#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include <cerrno>
#include <string>
#include <string_view>

namespace profd {

// "<what>: <the text of `error`>", with the matching status code.
inline absl::Status ErrnoError(const std::string& what, int error = errno) {
  return absl::ErrnoToStatus(error, what);
}

// Debian's Abseil has a string_view type of its own.
inline absl::string_view ToAbsl(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view ToStd(absl::string_view text) { return {text.data(), text.size()}; }

}  // namespace profd

#define RETURN_IF_ERROR(expression)                                           \
  do {                                                                        \
    if (absl::Status returned_status = (expression); !returned_status.ok()) { \
      return returned_status;                                                 \
    }                                                                         \
  } while (false)

#define PROFD_PASTE(a, b) a##b
#define PROFD_UNIQUE(name, line) PROFD_PASTE(name, line)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define ASSIGN_OR_RETURN(target, expression)                                                  \
  auto PROFD_UNIQUE(result_, __LINE__) = (expression);                                        \
  if (!PROFD_UNIQUE(result_, __LINE__).ok()) return PROFD_UNIQUE(result_, __LINE__).status(); \
  target = *std::move(PROFD_UNIQUE(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
