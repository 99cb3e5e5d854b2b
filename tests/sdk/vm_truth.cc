#include "tests/sdk/vm_truth.h"

#include <fstream>

namespace profd::testing {

VmTruth::VmTruth(const std::string& path) {
  std::ifstream log(path);
  std::map<uint64_t, size_t> live;
  for (std::string kind; log >> kind;) {
    uint64_t time = 0;
    if (kind == "tags") {
      int tid = 0;
      uint64_t from = 0;
      log >> from >> time >> tid >> std::ws;
      std::string tags;
      std::getline(log, tags);
      std::vector<std::string> changing = TagsAt(tid, from);
      changing.push_back(tags);
      tags_[{tid, from}] = changing;
      tags_[{tid, time}] = {tags};
    } else if (kind == "load") {
      Code& code = code_.emplace_back();
      std::getline(log >> code.from >> code.start >> code.size >> std::ws, code.description);
      live[code.start] = code_.size() - 1;
    } else if (kind == "retire") {
      uint64_t start = 0;
      log >> time >> start;
      code_.at(live.at(start)).until = time;
    } else {
      std::string name;
      Total total;
      log >> name >> total.objects >> total.bytes;
      classes_[name].objects += total.objects;
      classes_[name].bytes += total.bytes;
    }
  }
}

std::vector<std::string> VmTruth::TagsAt(int tid, uint64_t time) const {
  const auto later = tags_.upper_bound({tid, time});
  if (later == tags_.begin() || std::prev(later)->first.first != tid) return {};
  return std::prev(later)->second;
}

std::string VmTruth::CodeAt(uint64_t address, uint64_t time) const {
  for (const Code& code : code_) {
    if (address - code.start < code.size && code.from <= time && time < code.until) {
      return code.description;
    }
  }
  return "";
}

}  // namespace profd::testing
