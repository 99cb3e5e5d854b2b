load("//tools:rules.bzl", "cc_library", "cc_test", "unit")

package(default_visibility = [
    "//:collector",
    "//:daemon",
    "//:tests",
])

unit(name = "agent_file")

unit(
    name = "heap_events",
    deps = ["//collector/proc:proc_dir"],
)

unit(
    name = "ring_reader",
    deps = [
        "//agent/heap:ring",
        "//base",
    ],
)

# Which functions a process allocates with.
cc_library(
    name = "loaded_program",
    srcs = [
        "allocator_functions.h",
        "allocators.cc",
        "link_map.cc",
        "link_map.h",
        "loaded_program.cc",
        "module.cc",
        "target_memory.cc",
    ],
    hdrs = [
        "allocators.h",
        "loaded_program.h",
        "module.h",
        "refusal.h",
        "target_memory.h",
    ],
    deps = [
        "//agent/heap:layout",
        "//collector/proc:mapped_file",
        "//third_party:elf",
    ],
)

cc_library(
    name = "assembler",
    srcs = ["x86_64/assembler.cc"],
    hdrs = [
        "x86_64/assembler.h",
        "x86_64/instruction.h",
    ],
    deps = [
        "//base",
        "//third_party:zydis",
    ],
)

# How to divert one function.
cc_library(
    name = "prologue",
    srcs = [
        "x86_64/prologue.cc",
        "x86_64/trampoline.cc",
    ],
    hdrs = [
        "x86_64/prologue.h",
        "x86_64/trampoline.h",
    ],
    deps = [
        ":assembler",
        "//agent/heap:image",
        "//agent/heap:layout",
    ],
)

unit(
    name = "slack",
    deps = [":loaded_program"],
)

unit(
    name = "free_space",
    deps = ["//collector/proc:maps"],
)

unit(
    name = "process_limits",
    deps = [
        ":free_space",
        ":loaded_program",
    ],
)

unit(
    name = "hook_plan",
    deps = [
        ":agent_file",
        ":free_space",
        ":loaded_program",
        ":prologue",
    ],
)

unit(
    name = "leftover_hooks",
    deps = [
        ":hook_plan",
        ":slack",
    ],
)

unit(
    name = "patcher",
    deps = [":hook_plan"],
)

cc_library(
    name = "seccomp",
    srcs = [
        "filter_service.cc",
        "seccomp_check.cc",
        "seccomp_filter.cc",
    ],
    hdrs = [
        "filter_service.h",
        "seccomp_check.h",
        "seccomp_filter.h",
    ],
    deps = [
        "//collector/heap/hold:held_threads",
        "//collector/heap/hold:system_call",
    ],
)

unit(
    name = "agent_memory",
    deps = [
        ":hook_plan",
        ":ring_reader",
    ],
)

unit(
    name = "agent_mapper",
    deps = [
        ":agent_memory",
        ":process_limits",
        "//collector/heap/hold:borrowed_thread",
    ],
)

unit(
    name = "installer",
    deps = [
        ":agent_mapper",
        ":heap_events",
        ":leftover_hooks",
        ":patcher",
        ":seccomp",
        "//collector/heap/hold:launch_tracer",
    ],
)

unit(
    name = "stack_copies",
    deps = [
        "//agent/heap:image",
        "//agent/heap:layout",
        "//collector/perf:cpu_rings",
    ],
)

unit(
    name = "churn_detector",
    deps = [
        "//agent/heap:layout",
        "//base",
    ],
)

unit(
    name = "event_reader",
    deps = [
        ":agent_memory",
        ":churn_detector",
        ":heap_events",
        ":stack_copies",
    ],
)

unit(
    name = "attachment",
    deps = [
        ":event_reader",
        ":installer",
    ],
)

unit(
    name = "event_backlog",
    deps = [":heap_events"],
)

unit(
    name = "retries",
    deps = ["//base"],
)

unit(
    name = "heap_tracker",
    deps = [
        ":attachment",
        ":event_backlog",
        ":retries",
    ],
)

cc_test(
    name = "parts_test",
    srcs = [
        "agent_parts_test.cc",
        "prologue_test.cc",
    ],
    data = ["//tests/heap:prologues.txt"],
    deps = [
        ":prologue",
        ":ring_reader",
        ":seccomp",
        "//third_party:gtest",
    ],
)
