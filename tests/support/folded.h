#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>
#include <vector>

namespace profd::testing {

// The output of --format=folded. A `chain` is frames that follow one another, outermost first and
// joined by ';'. Names match whole, unless they end in '*'.
class Folded {
 public:
  using Frames = std::vector<std::string>;

  explicit Folded(const std::string& text);

  uint64_t total() const;

  Folded Where(const std::function<bool(const Frames&)>& predicate) const;
  Folded With(const std::string& chain) const;
  Folded Without(const std::string& chain) const;
  Folded EndingIn(const std::string& chain) const;
  Folded Complete() const { return Without("[Truncated]"); }

  // Of the total, the part whose stacks hold the chain. NaN if the total is 0, which fails every
  // comparison.
  double PercentWith(const std::string& chain) const;

  // Prints the heaviest stacks.
  friend std::ostream& operator<<(std::ostream& out, const Folded& folded);

 private:
  struct Stack {
    Frames frames;
    uint64_t value = 0;
  };

  Folded() = default;

  std::vector<Stack> stacks_;
};

}  // namespace profd::testing
