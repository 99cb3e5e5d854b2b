// A shared library in strict C99 that uses the SDK.

#include "agent/sdk/profd.h"

profd_tag SetUserTag(const char* name) { return profd_set_user_tag(profd_make_tag(name)); }
