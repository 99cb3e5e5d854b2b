#pragma once

#include <elf.h>

#include <cstdint>

namespace profd {

// The machine that a jitdump must be for.
inline constexpr uint32_t kElfMachine = EM_X86_64;

// What a jitdump calls the architecture's timestamp.
inline uint64_t ReadCycleCounter() { return __builtin_ia32_rdtsc(); }

}  // namespace profd
