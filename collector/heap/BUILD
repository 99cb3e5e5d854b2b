load("//tools:rules.bzl", "cc_library", "cc_test", "unit")

package(default_visibility = [
    "//:collector",
    "//:daemon",
    "//:tests",
])

unit(
    name = "heap_events",
    deps = ["//base"],
)

unit(
    name = "ring_reader",
    deps = [
        "//agent/heap:ring",
        "//base",
    ],
)

unit(
    name = "whole_core",
    test_deps = ["//tests/support:subprocess"],
    deps = ["//collector/proc:cpus"],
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
        ":whole_core",
        "//agent/heap:layout",
        "//collector/proc:mapped_file",
        "//third_party:elf",
    ],
)

cc_test(
    name = "target_memory_test",
    srcs = ["target_memory_test.cc"],
    deps = [
        ":loaded_program",
        "//collector/proc:cpus",
        "//tests/support:subprocess",
        "//third_party:gtest",
    ],
)

# How to divert one function.
cc_library(
    name = "prologue",
    srcs = [
        "x86_64/instruction.h",
        "x86_64/prologue.cc",
        "x86_64/trampoline.cc",
    ],
    hdrs = [
        "x86_64/prologue.h",
        "x86_64/trampoline.h",
    ],
    deps = [
        "//base",
        "//third_party:zydis",
    ],
)

# What to write, and the writing of it.
cc_library(
    name = "patcher",
    srcs = [
        "bootstrap_script.cc",
        "hook_plan.cc",
        "patcher.cc",
        "slack.cc",
    ],
    hdrs = [
        "bootstrap_script.h",
        "hook_plan.h",
        "patcher.h",
        "slack.h",
    ],
    deps = [
        ":loaded_program",
        ":prologue",
        "//agent/heap:images",
    ],
)

cc_library(
    name = "seccomp",
    srcs = [
        "filter_service.cc",
        "seccomp_check.cc",
        "seccomp_filter.cc",
        "x86_64/filter_reader.cc",
        "x86_64/filter_reader.h",
    ],
    hdrs = [
        "filter_service.h",
        "ptrace_stop.h",
        "seccomp_check.h",
        "seccomp_filter.h",
    ],
    deps = [":patcher"],
)

cc_library(
    name = "attachment",
    srcs = [
        "agent_memory.cc",
        "agent_settings.cc",
        "attachment.cc",
        "event_reader.cc",
    ],
    hdrs = [
        "agent_memory.h",
        "agent_settings.h",
        "attachment.h",
        "event_reader.h",
    ],
    deps = [
        ":heap_events",
        ":ring_reader",
        ":seccomp",
        "//collector/proc:namespaces",
    ],
)

unit(
    name = "launch_gate",
    deps = [":patcher"],
)

unit(
    name = "event_backlog",
    deps = [":heap_events"],
)

unit(
    name = "heap_tracker",
    deps = [
        ":attachment",
        ":event_backlog",
        ":launch_gate",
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
