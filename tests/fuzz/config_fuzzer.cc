// A config file is refused with its name, or gives only values that their settings accept.

#include "daemon/settings/config_file.h"
#include "daemon/settings/setting_table.h"
#include "tests/fuzz/fuzzer.h"

namespace profd::testing {

std::vector<std::string> Seeds() {
  return {"period = \"1.5ms\" # why\ndepth = 64\nbuffer = '2gb'\nall = true\n",
          "name = ['^a(b|c)*$', \"d\"]\r\nhttp = '[::1]:7070'\r\ncgroup = '/sys/fs/cgroup/x'\r\n"};
}

bool Fuzz(std::string_view input) {
  const absl::StatusOr<std::vector<Assignment>> assignments = ParseConfig(input, "a.toml");
  if (!assignments.ok()) {
    if (!ToStd(assignments.status().message()).starts_with("a.toml:")) abort();
    return false;
  }
  Options options;
  for (const Assignment& it : *assignments) {
    if (!FindSetting(it.name)->set(it.value, options).ok()) abort();
  }
  return true;
}

}  // namespace profd::testing
