#pragma once

#include <optional>
#include <string>

#include "collector/dart/thread_words.h"

namespace profd::dart {

// The label of a thread's user tag, in UTF-8, and "" for a thread that runs no isolate. Nothing if
// the words contradict each other, as they do while the tag is being set or moved.
std::optional<std::string> UserTagOf(const DartThreadWords& words);

}  // namespace profd::dart
