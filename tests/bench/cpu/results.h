#pragma once

#include <cstdio>
#include <string>

namespace profd::testing {

// Prints a table in Markdown, a row at a time.
class BenchResults {
 public:
  struct Row {
    std::string measure;
    // Empty if there is none.
    std::string target;
    std::string measured;
    bool met = true;
    std::string comparison;
  };

  BenchResults() {
    std::puts("| Measure | Target | Measured (spread) | | For comparison |\n|---|---|---|---|---|");
  }

  void Add(const Row& row) {
    const char* verdict = row.met ? "met" : "**missed**";
    std::printf("| %s | %s | %s | %s | %s |\n", row.measure.c_str(), row.target.c_str(),
                row.measured.c_str(), row.target.empty() ? "" : verdict, row.comparison.c_str());
    all_met_ &= row.met;
  }

  bool all_met() const { return all_met_; }

 private:
  bool all_met_ = true;
};

}  // namespace profd::testing
