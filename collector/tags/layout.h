#pragma once

// The SDK's layout, without the code that would make profd a user of the SDK.
#define PROFD_LAYOUT_ONLY
#include "agent/sdk/profd.h"
#undef PROFD_LAYOUT_ONLY

// Programs that were built with any release of the header depend on these.
static_assert(sizeof(profd_header) == 4096);
static_assert(offsetof(profd_header, lease) == 16);
static_assert(offsetof(profd_header, logs) == 64);
static_assert(offsetof(profd_header, logs_lost_until) == 256);
static_assert(sizeof(profd_log) == 64);
static_assert(sizeof(profd_code_slot) == 64);
static_assert(sizeof(profd_switch) == 16);
static_assert(sizeof(profd_name) == 16);
static_assert(sizeof(profd_allocation) == 96);
static_assert(sizeof(profd_class_totals) == 32);
