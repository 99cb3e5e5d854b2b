// Poisson sampling by bytes. Points fall on the stream of allocated bytes at exponential distances
// with mean `interval`, and a block is sampled if one falls in it. That happens with probability
// p = 1 - exp(-size / interval) whatever came before, so size / p is an unbiased estimate.
//
// All in integers: floating point could trap, or change the flags that the target reads.
#pragma once

#include <cstdint>

namespace profd::agent {

// SplitMix64.
inline uint64_t NextRandom(uint64_t& state) {
  uint64_t value = state += 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

// -log2(value / 2^64), with 24 bits after the point. Squaring a number in [1, 2) shifts the next
// bit of its logarithm in front of the point.
inline uint64_t NegativeLog2(uint64_t value) {
  const int zeros = __builtin_clzll(value | 1);
  uint64_t mantissa = (value | 1) << zeros >> 32;
  uint64_t fraction = 0;
  for (int bit = 0; bit < 24; ++bit) {
    mantissa *= mantissa;
    const uint64_t carry = mantissa >> 63;
    fraction = fraction << 1 | carry;
    mantissa >>= 31 + carry;
  }
  return (static_cast<uint64_t>(zeros + 1) << 24) - fraction;
}

// The distance to the next point, rounded up, which keeps P(countdown <= size) exact. It is 0 for
// an interval of 1, so that even empty blocks are sampled.
inline uint64_t DrawCountdown(uint64_t interval, uint64_t& random) {
  if (interval == 1) return 0;
  constexpr uint64_t kLn2 = 2977044472;  // With 32 bits after the point.
  const __uint128_t distance = __uint128_t{NegativeLog2(NextRandom(random)) * kLn2} * interval;
  return static_cast<uint64_t>(distance >> 56) + 1;
}

// About the bytes that a sample stands for. Thinning keeps samples in proportion to it.
inline uint64_t RoughWeight(uint64_t size, uint64_t interval) {
  return size > interval ? size : interval;
}

// Tells call paths apart without unwinding them. Never 0.
inline uint64_t PathOf(uint64_t stack_pointer, uint64_t return_address) {
  uint64_t state = stack_pointer << 20 ^ return_address;
  return NextRandom(state) | uint64_t{1} << 63;
}

}  // namespace profd::agent
