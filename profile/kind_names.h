#pragma once

#include <array>
#include <string>

#include "proto/profile.pb.h"

namespace profd {

// As --kind and the parameter `kind` spell them, by v1::Kind. The first is the default.
inline constexpr auto kKindNames =
    std::to_array({"cpu", "native-alloc", "class-alloc", "wall", "off-cpu"});
static_assert(kKindNames.size() == v1::Kind_ARRAYSIZE);

// As --alloc spells them, by v1::Allocations::View.
inline constexpr auto kViewNames = std::to_array({"live", "total"});
static_assert(kViewNames.size() == v1::Allocations::View_ARRAYSIZE);

// The flags that fetch such a profile. The kind must be a valid one.
inline std::string KindFlags(v1::Kind kind, v1::Allocations::View view) {
  std::string flags = std::string("--kind=") + kKindNames[kind];
  if (kind != v1::KIND_NATIVE_ALLOC) return flags;
  return flags + (view == v1::Allocations::LIVE ? " --alloc=live" : " --alloc=total");
}

}  // namespace profd
