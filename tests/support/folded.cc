#include "tests/support/folded.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <ostream>
#include <string_view>

namespace profd::testing {
namespace {

bool Matches(const std::string& frame, std::string_view pattern) {
  if (!pattern.ends_with('*')) return frame == pattern;
  return frame.starts_with(pattern.substr(0, pattern.size() - 1));
}

Folded::Frames Split(const std::string& chain) { return absl::StrSplit(chain, ';'); }

bool Holds(const Folded::Frames& frames, const Folded::Frames& chain) {
  return !std::ranges::search(frames, chain, Matches).empty();
}

}  // namespace

Folded::Folded(const std::string& text) {
  for (const absl::string_view piece : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    const std::string line(piece);
    const size_t space = line.rfind(' ');
    stacks_.push_back({Split(line.substr(0, space)), std::stoull(line.substr(space))});
  }
}

uint64_t Folded::total() const {
  uint64_t sum = 0;
  for (const Stack& stack : stacks_) sum += stack.value;
  return sum;
}

Folded Folded::Where(const std::function<bool(const Frames&)>& predicate) const {
  Folded selected;
  for (const Stack& stack : stacks_) {
    if (predicate(stack.frames)) selected.stacks_.push_back(stack);
  }
  return selected;
}

Folded Folded::With(const std::string& chain) const {
  return Where([wanted = Split(chain)](const Frames& frames) { return Holds(frames, wanted); });
}

Folded Folded::Without(const std::string& chain) const {
  return Where([wanted = Split(chain)](const Frames& frames) { return !Holds(frames, wanted); });
}

Folded Folded::EndingIn(const std::string& chain) const {
  return Where([wanted = Split(chain)](const Frames& frames) {
    return frames.size() >= wanted.size() &&
           std::equal(frames.end() - wanted.size(), frames.end(), wanted.begin(), Matches);
  });
}

double Folded::PercentWith(const std::string& chain) const {
  return 100.0 * With(chain).total() / total();
}

std::ostream& operator<<(std::ostream& out, const Folded& folded) {
  std::vector<Folded::Stack> heaviest = folded.stacks_;
  std::ranges::sort(heaviest, std::greater(), &Folded::Stack::value);
  heaviest.resize(std::min<size_t>(heaviest.size(), 15));
  for (const Folded::Stack& stack : heaviest) {
    const std::string frames = absl::StrJoin(stack.frames, ";");
    const size_t cut = frames.size() - std::min<size_t>(frames.size(), 600);
    out << '\n' << stack.value << (cut > 0 ? " ..." : " ") << frames.substr(cut);
  }
  return out;
}

}  // namespace profd::testing
