#pragma once

// How this process's own heap takes memory from the kernel, and gives it back. Building a profile
// touches tens of megabytes once, and in small pages their faults cost as much as the work.

namespace profd {

// From now on the heap grows in huge pages, where the kernel allows them. Call it once, before any
// thread starts.
void GrowHeapInHugePages();

// Memory that TrimHeap gave back may return in huge pages too, until the next. Thread-safe.
void ExpectHeapToGrow();

// Gives free memory back to the kernel: a profile needs far more than sampling does. Thread-safe.
void TrimHeap();

}  // namespace profd
