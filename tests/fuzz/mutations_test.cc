#include <gtest/gtest.h>

#include <random>

#include "tests/fuzz/fuzzer.h"

namespace profd::testing {
namespace {

TEST(Fuzzer, AcceptsItsSeedsAndSurvivesTheirMutations) {
  std::mt19937 random(1);
  int number = 0;
  for (const std::string& seed : Seeds()) {
    ++number;
    EXPECT_TRUE(Fuzz(seed)) << "seed " << number;
    for (int round = 0; round < 200; ++round) {
      std::string input = seed;
      for (uint32_t edits = 1 + random() % 4; edits > 0 && !input.empty(); --edits) {
        const size_t at = random() % input.size();
        if (random() % 4 == 0) {
          input.erase(at, random() % 16);
        } else {
          input[at] = static_cast<char>(random() % 2 == 0 ? random() : 0xff);
        }
      }
      Fuzz(input);
    }
  }
}

}  // namespace
}  // namespace profd::testing
