#pragma once

// Tables small enough for a test to fill.
#define PROFD_MAX_LOGS 512
#define PROFD_MAX_CODE 4096
#define PROFD_MAX_ALLOCATION_LOGS 64
#define PROFD_MAX_CLASSES 16
#define PROFD_NAME_BYTES (1 << 20)

#include "agent/sdk/profd.h"
#include "collector/tags/self_watching.h"
