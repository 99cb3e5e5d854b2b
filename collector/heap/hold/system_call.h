#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace profd {

// A call for a target's thread to make.
struct SystemCall {
  std::string_view name;
  int64_t number = 0;
  std::array<uint64_t, 6> arguments{};
  // The argument that is to be the file which the thread has opened for profd.
  std::optional<int> file_argument;
};

}  // namespace profd
