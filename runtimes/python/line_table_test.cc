#include "runtimes/python/line_table.h"

#include <absl/strings/escaping.h>
#include <gtest/gtest.h>

#include <vector>

namespace profd::python {
namespace {

// One function, with a gap of 300 lines, a loop and a `finally`. The tables are the interpreters'
// own, and `starts` is what they say of them: the offset at which each line begins.
void ExpectLines(int minor, const char* hex,
                 const std::vector<std::pair<uint32_t, uint32_t>>& starts) {
  const std::string text = absl::HexStringToBytes(hex);
  const std::vector<uint8_t> table(text.begin(), text.end());
  for (size_t i = 0; i < starts.size(); ++i) {
    const uint32_t end = i + 1 < starts.size() ? starts[i + 1].first : starts[i].first + 2;
    for (uint32_t offset = starts[i].first; offset < end; offset += 2) {
      EXPECT_EQ(LineAt(minor, table, 5, offset), starts[i].second) << offset;
    }
  }
}

TEST(LineTable, OfPython39) {
  ExpectLines(9, "0001047f007f002f02010801040102ff0a030c01",
              {{0, 6}, {4, 307}, {6, 308}, {14, 309}, {18, 310}, {20, 309}, {30, 312}, {42, 313}});
}

TEST(LineTable, OfPython310) {
  ExpectLines(10, "0401007f007f022f08010401020108ff02ff0404040106ff",
              {{0, 6},
               {4, 307},
               {6, 308},
               {14, 309},
               {18, 310},
               {20, 309},
               {28, 308},
               {30, 312},
               {34, 313},
               {38, 312}});
}

TEST(LineTable, OfPython312) {
  ExpectLines(12,
              "8000d805068011f05a09050208db0b0c8061d803048811d80506f003010908f1000104088131f103"
              "000c0df0080007088021d808098018f8f0030007088121fa",
              {{0, 5},
               {2, 6},
               {6, 307},
               {8, 308},
               {18, 309},
               {22, 310},
               {24, 309},
               {34, 308},
               {38, 312},
               {42, 313},
               {46, 0},
               {48, 312},
               {54, 0}});
}

TEST(LineTable, AnOffsetPastTheTableHasNoLine) {
  const std::vector<uint8_t> table = {0x80, 0x00};
  EXPECT_EQ(LineAt(12, table, 5, 0), 5);
  EXPECT_EQ(LineAt(12, table, 5, 2), 0);
  EXPECT_EQ(LineAt(9, table, 5, 200), 5);
  EXPECT_EQ(LineAt(9, table, 5, 200, /*is_cut=*/true), 0);
}

}  // namespace
}  // namespace profd::python
