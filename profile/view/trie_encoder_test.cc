#include "profile/view/trie_encoder.h"

#include <gtest/gtest.h>

#include <random>

namespace profd {
namespace {

TEST(TrieEncoder, ValuesOfEveryLengthSurviveBeingCutIntoPieces) {
  v1::Trie expected;
  v1::Trie parsed;
  int pieces = 0;
  const auto parse = [&](const std::string& piece) {
    EXPECT_TRUE(parsed.MergeFromString(piece));
    ++pieces;
  };
  TrieEncoder encoder(parse);
  std::mt19937_64 random(1);
  for (int row = 0; row < 20'000; ++row) {
    const uint64_t power = uint64_t{1} << row % 64;
    expected.add_weight(power - random() % 2);
    expected.add_exclusive_weight(random() % power);
    encoder.Add(v1::Trie::kWeightFieldNumber, expected.weight(row));
    encoder.Add(v1::Trie::kExclusiveWeightFieldNumber, expected.exclusive_weight(row));
  }
  encoder.Flush();
  EXPECT_GT(pieces, 2);
  EXPECT_TRUE(parsed.SerializeAsString() == expected.SerializeAsString());
}

TEST(TrieEncoder, ARunMaySpanPieces) {
  v1::Trie expected;
  v1::Trie parsed;
  const auto parse = [&](const std::string& piece) { EXPECT_TRUE(parsed.MergeFromString(piece)); };
  TrieEncoder encoder(parse);
  for (const uint64_t value : {uint64_t{1}, uint64_t{1'000'000}, UINT64_MAX}) {
    for (const int times : {0, 3, 30'000}) {
      encoder.AddRun(v1::Trie::kWeightFieldNumber, value, times);
      expected.mutable_weight()->Resize(expected.weight_size() + times, value);
    }
  }
  encoder.Flush();
  EXPECT_TRUE(parsed.SerializeAsString() == expected.SerializeAsString());
}

}  // namespace
}  // namespace profd
