#pragma once

#include <absl/container/node_hash_map.h>

#include <mutex>
#include <string>
#include <vector>

#include "runtimes/instance.h"

namespace profd::python {

// The functions that have been seen in a program and in its forked children. A frame holds the id
// of one, and its line. Thread-safe.
class Functions final : public ManagedFrames {
 public:
  // For code that could not be read.
  static constexpr uint32_t kUnknown = 0;

  Functions() { Intern("[Unknown Python Function]", "", 0); }

  // kUnknown once the table is full.
  uint32_t Intern(std::string name, std::string file, uint32_t first_line);
  bool is_full() const;

  ManagedCode Describe(StoredFrame frame) const override;

 private:
  using Function = std::tuple<std::string, std::string, uint32_t>;

  mutable std::mutex mutex_;
  absl::node_hash_map<Function, uint32_t> ids_;
  std::vector<const Function*> by_id_;
  size_t bytes_ = 0;
};

}  // namespace profd::python
