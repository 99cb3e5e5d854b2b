#pragma once

namespace profd {

inline constexpr const char* kVersion = "0.1.0";

}  // namespace profd
