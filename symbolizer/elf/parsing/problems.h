#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/status.h"
#include "base/text.h"

namespace profd {

// What was found and could not be used, as a few distinct sentences that are safe to print.
class Problems {
 public:
  void Add(std::string_view sentence) {
    std::string text = Printable(sentence.substr(0, kMaxLength));
    if (sentences_.size() < kMaxSentences && std::ranges::count(sentences_, text) == 0) {
      sentences_.push_back(std::move(text));
    }
  }

  // Returns whether `status` is OK, and adds its message if not.
  bool Check(const absl::Status& status) {
    if (!status.ok()) Add(ToStd(status.message()));
    has_stall_ |= absl::IsDeadlineExceeded(status);
    return status.ok();
  }

  const std::vector<std::string>& sentences() const { return sentences_; }
  // Whether one of them may pass, since a file did not answer in time.
  bool has_stall() const { return has_stall_; }

 private:
  static constexpr size_t kMaxSentences = 8;
  static constexpr size_t kMaxLength = 1024;

  std::vector<std::string> sentences_;
  bool has_stall_ = false;
};

}  // namespace profd
