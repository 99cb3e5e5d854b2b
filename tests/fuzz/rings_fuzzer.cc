// Plays a target that writes whatever it likes to the memory that it shares with profd.

#include <array>

#include "tests/fuzz/fuzzer.h"
#include "tests/fuzz/parts.h"

namespace profd::testing {
namespace {

const std::array kParts = {SdkPart(), HeapPart()};

}  // namespace

std::vector<std::string> Seeds() { return SeedsOf(kParts); }

bool Fuzz(std::string_view input) { return FuzzOneOf(kParts, input); }

}  // namespace profd::testing
