// The parts of a program that does what careless hooks would break, and checks its own results.
#pragma once

#include <stdbool.h>

// What a thread does over and over. A table of these ends with a null name.
struct Habit {
  const char* name;
  void (*round)(void);
  // Runs once before, on the same thread. May be null.
  void (*prepare)(void);
};

extern const struct Habit kStackHabits[];
extern const struct Habit kWaitHabits[];
extern const struct Habit kWorkHabits[];

// Prints a line without allocating.
void Say(const char* format, ...) __attribute__((format(printf, 1, 2)));
// Exits with 2 unless the condition holds.
void Require(bool condition, const char* what);

// Makes a few small allocations of each kind.
void AllocateAndCheck(void);
// Allocates and frees a block that is often sampled.
void AllocateLarge(void);
// Spins for some microseconds with known values in the registers, the flags and the red zone.
void CheckRegisters(void);

// Prints "stack LABEL FUNCTION: MEDIAN MOST" for the bytes that each allocator function uses.
void ReportStackUse(const char* label);

// Sets a limit, a filter or a lock by raw system calls, of which no hook in libc learns.
void Restrict(const char* name);
