#define PROFD_DISABLE
#include "agent/sdk/profd.h"

uint64_t UseDisabledSdk(void) {
  static char text;
  profd_code code = profd_publish_code(&text, 1, "f", PROFD_CODE_STUB, NULL, 0);
  profd_retire_code(code);
  profd_record_allocation(profd_make_class("Pair"), 24);
  profd_set_user_tag(profd_make_tag("user"));
  return code + profd_set_user_tag(PROFD_TAG_NONE);
}
