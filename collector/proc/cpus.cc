#include "collector/proc/cpus.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <sched.h>

#include <string>

#include "base/io/file.h"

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

std::vector<int> AllowedCpus() {
  cpu_set_t allowed{};
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return {};
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  return cpus;
}

bool PinThread(pthread_t thread, int cpu) {
  cpu_set_t only{};
  CPU_SET(cpu, &only);
  return pthread_setaffinity_np(thread, sizeof(only), &only) == 0;
}

}  // namespace profd
