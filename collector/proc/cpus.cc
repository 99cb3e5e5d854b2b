#include "collector/proc/cpus.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <string>

#include "base/io/file.h"

namespace profd {

absl::StatusOr<std::vector<int>> OnlineCpus() {
  const std::string path = "/sys/devices/system/cpu/online";
  ASSIGN_OR_RETURN(const std::string list, ReadFile(path));
  std::vector<int> cpus;
  for (const absl::string_view span : absl::StrSplit(list, ',')) {
    int first = 0;
    int last = 0;
    if (!absl::SimpleAtoi(span.substr(0, span.find('-')), &first) ||
        !absl::SimpleAtoi(span.substr(span.find('-') + 1), &last)) {
      return absl::InternalError("cannot understand the list of CPUs in " + path);
    }
    for (int cpu = first; cpu <= last; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace profd
