#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace profd::testing {

// The log that the example VM writes with --truth.
class VmTruth {
 public:
  explicit VmTruth(const std::string& path);

  // "VM_TAG ENTRY USER_TAG TASK", with "-" for none. Inside a call that changes them, both the old
  // and the new.
  std::vector<std::string> TagsAt(int tid, uint64_t time) const;
  // "FLAGS NAME" of the code that held the address. Empty if none did.
  std::string CodeAt(uint64_t address, uint64_t time) const;

  size_t loads() const { return code_.size(); }

  struct Total {
    uint64_t objects = 0;
    uint64_t bytes = 0;
  };
  const std::map<std::string, Total>& classes() const { return classes_; }

 private:
  struct Code {
    uint64_t from = 0;
    uint64_t until = UINT64_MAX;
    uint64_t start = 0;
    uint64_t size = 0;
    std::string description;
  };

  std::map<std::pair<int, uint64_t>, std::vector<std::string>> tags_;
  std::vector<Code> code_;
  std::map<std::string, Total> classes_;
};

}  // namespace profd::testing
