#pragma once

#include <string>
#include <vector>

#include "proto/profile.pb.h"

namespace profd {

// The summary of the text view in its parts, so that other formats say the same. All is printable.
struct SummaryLines {
  struct Fact {
    std::string label;
    std::string text;
    bool is_warning = false;
  };

  std::string title;
  // The command line, or the names of the processes.
  std::string subtitle;
  std::vector<Fact> facts;
};

SummaryLines SummarizeInLines(const v1::Profile& profile);

}  // namespace profd
