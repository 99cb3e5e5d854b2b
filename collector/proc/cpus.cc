#include "collector/proc/cpus.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <string>

#include "base/file.h"

namespace profd {
namespace {

absl::StatusOr<std::vector<int>> ReadCpuList(const std::string& name) {
  const std::string path = "/sys/devices/system/cpu/" + name;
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

}  // namespace

absl::StatusOr<std::vector<int>> OnlineCpus() { return ReadCpuList("online"); }

std::vector<int> SiblingsOf(int cpu) {
  std::vector<int> cpus =
      ReadCpuList("cpu" + std::to_string(cpu) + "/topology/thread_siblings_list")
          .value_or(std::vector<int>());
  std::erase(cpus, cpu);
  return cpus;
}

}  // namespace profd
