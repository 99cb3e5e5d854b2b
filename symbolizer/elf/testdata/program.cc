// A program with deep chains of inlined calls. Given an argument, it runs until it is killed.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "ledger.h"

namespace shop {
namespace {

struct Item {
  INLINED long Weigh(short scale) const { return price * scale + (price >> 3); }

  long price;
};

// Both inlined and out of line in this one unit.
template <typename T>
INLINED T Twice(T value) {
  return value * value + 2;
}

}  // namespace

__attribute__((noinline)) long SortPrices(long seed) {
  std::vector<Item> items(500);
  for (Item& item : items) item.price = seed = Ledger{seed}.Fold(seed + 1) % 100003;
  std::sort(items.begin(), items.end(),
            [](const Item& a, const Item& b) { return a.Weigh(3) < b.Weigh(3); });
  return items.front().price;
}

__attribute__((noinline)) long CountWords(long seed) {
  std::map<std::string, long> counts;
  for (int i = 0; i < 100; ++i) ++counts[std::to_string(Twice(seed + i) % 37)];
  auto volatile twice = &Twice<long>;
  return twice(static_cast<long>(counts.size()));
}

__attribute__((noinline)) long CloseBooks(long seed) {
  return Settle({seed}, "year", 5000 + seed % 2, CallCopies) % 1000;
}

}  // namespace shop

int main(int argc, char** /*argv*/) {
  volatile long total = argc;
  while (true) {
    total = shop::CloseBooks(shop::CountWords(shop::SortPrices(total)));
    if (argc == 1) return 0;
  }
}
