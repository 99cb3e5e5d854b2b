#pragma once

#include <array>

#include "proto/profile.pb.h"

namespace profd {

// As --kind and the parameter `kind` spell them, by v1::Kind. The first is the default.
inline constexpr auto kKindNames =
    std::to_array({"cpu", "native-alloc", "class-alloc", "wall", "off-cpu"});
static_assert(kKindNames.size() == v1::Kind_ARRAYSIZE);

}  // namespace profd
