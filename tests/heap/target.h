// The commands of the program that the heap tests track.
#pragma once

#include <cstdint>
#include <string_view>

namespace profd::target {

struct Command {
  std::string_view word;
  uint64_t numbers[3] = {};
};

// Prints without allocating.
void Say(const char* format, ...) __attribute__((format(printf, 1, 2)));

// Keeps the compiler from removing an allocation.
template <typename T>
T* Use(T* block) {
  asm volatile("" : "+r"(block) : : "memory");
  return block;
}

void Require(bool condition, const char* what);

// These return false if the command is not theirs.
bool RunAllocationCommand(const Command& command);
bool RunHazardCommand(const Command& command);
bool RunSeccompCommand(const Command& command);

}  // namespace profd::target
