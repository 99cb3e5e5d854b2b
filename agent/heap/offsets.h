// The numbers that the agent's assembly shares with C++. layout.h checks them against its types.
#pragma once

// From the start of the agent's memory.
#define PROFD_HEAP_MANIFEST 0x2000
#define PROFD_HEAP_STUBS 0x3000
#define PROFD_HEAP_ALIVE 0xb000
#define PROFD_HEAP_SHARED 0xc000
#define PROFD_HEAP_FILTER 0xd000
#define PROFD_HEAP_THREADS 0x1d000

#define PROFD_HEAP_THREAD_BITS 13
#define PROFD_HEAP_FILTER_BITS 16
#define PROFD_HEAP_HASH 0x9e3779b97f4a7c15

// In Manifest.
#define PROFD_MANIFEST_MALLOC 8
// In AllocationRecord.
#define PROFD_RECORD_CALLEE_SAVED 48
