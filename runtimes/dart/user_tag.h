#pragma once

#include <optional>
#include <string>

#include "runtimes/dart/thread_words.h"

namespace profd::dart {

// The label of a thread's user tag, in UTF-8, and "" for a thread that runs no isolate. Nothing if
// the words contradict each other, as they do while the tag is being set or moved.
std::optional<std::string> UserTagOf(const DartThreadWords& words);

// Whether the thread's user tag is an object that bears its id, as it is wherever Dart code runs.
inline bool HasUserTagObject(const DartThreadWords& words) {
  return words.user_tag_id != 0 && words.id_in_user_tag == words.user_tag_id;
}

}  // namespace profd::dart
