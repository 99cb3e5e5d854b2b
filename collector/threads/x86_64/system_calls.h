#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "base/x86_64/registers.h"

namespace profd {

inline constexpr std::array<Register, 6> kSystemCallArguments = {kRdi, kRsi, kRdx, kR10, kR8, kR9};

// "futex", or "syscall_470" for one that is newer than profd. Empty for a negative number.
std::string SystemCallName(int64_t number);

}  // namespace profd
