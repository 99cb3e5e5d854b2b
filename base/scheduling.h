#pragma once

#include <cstdint>

namespace profd {

// Asks that this thread get a CPU as soon as it wakes, in return for short turns. Its share of the
// CPU stays the same. Kernels before 6.12 favour a thread that has slept anyway, and ignore this.
void AskForPromptWakeups();

// How often this thread has blocked, or been stopped.
int64_t TimesSlept();

}  // namespace profd
