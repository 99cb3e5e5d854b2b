#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "export/page.h"
#include "proto/profile.pb.h"

namespace profd {

// What a reader must know before any share: the target, the window, the samples, what is missing.
// All of it is printable.
struct Summary {
  struct Fact {
    std::string label;
    std::string text;
    Style style = Style::kPlain;
  };

  std::string title;
  // The command line, or the names of the processes.
  std::string subtitle;
  std::vector<Fact> facts;

  void SetTitle(std::string_view text, std::string_view remark = "");
  void Add(std::string label, std::string_view text, Style style = Style::kPlain);
};

Summary Summarize(const v1::Profile& profile);
void WriteSummary(const v1::Profile& profile, Page& page);

// A weight in the profile's own unit: "1.5 s", "1.5 MiB" or "1,500".
std::string FormatWeight(const v1::Header& header, uint64_t weight);
// The same for a sentence, where a count needs its noun: "1,500 events".
std::string DescribeWeight(const v1::Header& header, uint64_t weight);
// Of a column of weights: "Time", "Size" or "Events".
const char* WeightHeading(const v1::Header& header);

// `losses` comes from DescribeLosses.
Summary::Fact FactOnLosses(const std::string& losses);

// Each cause that lost something, separated by semicolons. Empty if there is none.
std::string DescribeLosses(const v1::Losses& losses, const v1::Allocations& allocations = {});

}  // namespace profd
