// The same as common.h, for tests.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tools/precompiled/common.h"
