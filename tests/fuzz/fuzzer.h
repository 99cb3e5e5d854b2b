#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Each fuzzer defines these two. tools/fuzz runs it under libFuzzer, and its test runs it on seeded
// mutations of its seeds.
namespace profd::testing {

// Well-formed inputs.
std::vector<std::string> Seeds();

// Aborts if a guarantee is broken. Returns whether any of the input was accepted.
bool Fuzz(std::string_view input);

}  // namespace profd::testing
