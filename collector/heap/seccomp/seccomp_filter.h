#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <cstdint>
#include <vector>

#include "base/address.h"
#include "collector/heap/hold/system_call.h"

namespace profd {

using SeccompFilter = std::vector<sock_filter>;

// What the kernel would do with the call, as SECCOMP_RET_*. A program that the kernel would not
// have accepted kills.
uint32_t RunSeccompFilter(const SeccompFilter& filter, const seccomp_data& call);

// Whether the call goes ahead as it is, from the code at `caller`, whichever descriptor it gets.
bool SeccompAllows(const SeccompFilter& filter, const SystemCall& call, VirtualAddress caller);

}  // namespace profd
