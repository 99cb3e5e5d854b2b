#pragma once

#include <cstdint>
#include <string>

namespace profd {

// "futex", or "syscall_470" for one that is newer than profd. Empty for a negative number.
std::string SystemCallName(int64_t number);

}  // namespace profd
