// A few kilobytes of DWARF with most of what naming reads, for fuzzers to start from.

namespace shop {
namespace {

using Total = long;

struct Till {
  template <typename Step>
  [[gnu::always_inline]] Total Ring(const volatile Total& price, Step step, int (*log)(int)) const {
    return step(price) + log(static_cast<int>(*drawer));
  }

  volatile Total* drawer;
};

}  // namespace

[[gnu::cold]] void Refuse();

inline long Round(long value) { return value % 7 == 0 ? value / 3 : value * 5; }

long Sell(long* prices, int count, int (*log)(int)) {
  const Till till{prices};
  long total = 0;
  for (int i = 0; i < count; ++i) {
    if (prices[i] < 0) Refuse();
    total += till.Ring(prices[i], [&](Total price) { return Round(price + total); }, log);
  }
  return total;
}

}  // namespace shop
