#pragma once

#include <array>

#include "tests/heap/tracked.h"

namespace profd::testing {

// One way to run programs/awkward_main.c.
struct Build {
  const char* name;
  const char* path;
  const char* preload = "LD_PRELOAD=";
  bool uses_glibc = false;
};

inline constexpr char kAwkward[] = "tests/harm/programs/awkward";

// The first three differ only in what is preloaded.
inline constexpr std::array<Build, 9> kBuilds = {{
    {.name = "Glibc", .path = kAwkward, .uses_glibc = true},
    {"SharedJemalloc", kAwkward, kJemalloc},
    {"SharedTcmalloc", kAwkward, kTcmalloc},
    {.name = "GlibcWithoutPie", .path = "tests/harm/programs/awkward_fixed", .uses_glibc = true},
    {"LinkedJemalloc", "tests/harm/programs/awkward_jemalloc"},
    {"LinkedTcmallocWithoutPie", "tests/harm/programs/awkward_tcmalloc"},
    {.name = "StaticGlibc", .path = "tests/harm/programs/awkward_static", .uses_glibc = true},
    {"StaticJemalloc", "tests/harm/programs/awkward_static_jemalloc"},
    {"StaticTcmalloc", "tests/harm/programs/awkward_static_tcmalloc"},
}};

// What its command "pile" allocates. Blocks of this size are as good as always sampled.
inline constexpr uint64_t kPileBlocks = 3;
inline constexpr uint64_t kPileBlockSize = 9'000'000;

}  // namespace profd::testing
