// The numbers that the agent's assembly shares with C++. layout.h checks them against its types.
#pragma once

// From the start of the agent's memory.
#define PROFD_HEAP_ALIVE 0x2000
#define PROFD_HEAP_SHARED 0x3000
#define PROFD_HEAP_THREADS 0x14000

#define PROFD_HEAP_THREAD_BITS 13
#define PROFD_HEAP_FILTER 0x4000
#define PROFD_HEAP_FILTER_BITS 16
#define PROFD_HEAP_HASH 0x9e3779b97f4a7c15

// In Settings.
#define PROFD_HEAP_SETTINGS_SIZE 96
#define PROFD_HEAP_SETTINGS_MALLOC 0

// In Anchor.
#define PROFD_ANCHOR_AGENT 0
#define PROFD_ANCHOR_PLANNED_AGENT 8
#define PROFD_ANCHOR_SCRIPT 16
#define PROFD_ANCHOR_RESULT 24
#define PROFD_ANCHOR_CLAIM 32
#define PROFD_ANCHOR_LAST_CALL 36
#define PROFD_ANCHOR_ARMED 38
#define PROFD_ANCHOR_RING_ORDER 39

// In ScriptStep::flags.
#define PROFD_STEP_FILE_IS_ARGUMENT_0 1
#define PROFD_STEP_FILE_IS_ARGUMENT_4 2
#define PROFD_STEP_ANY_RESULT 4
#define PROFD_STEP_OPENS_FILE 8
#define PROFD_STEP_LAST 16
