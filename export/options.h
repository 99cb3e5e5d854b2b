#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <string_view>

namespace profd {

// Takes the next piece of a result.
using TextSink = absl::FunctionRef<void(std::string_view)>;

// The choices that change how a profile is written, but not the profile.
struct ExportOptions {
  enum class Tree { kInclusive, kExclusive };
  enum class By { kFunction, kCode };

  Tree tree = Tree::kInclusive;
  By by = By::kFunction;
  // Of the text views, in terminal columns.
  size_t width = 120;
  bool colour = false;
};

}  // namespace profd
