#include "agent/sdk/profd.h"

profd_tag SetVmTag(profd_tag tag) { return profd_set_vm_tag(tag); }
