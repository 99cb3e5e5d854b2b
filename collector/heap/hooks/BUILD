# Planning the jumps that divert an allocator's functions, and writing them.

load("//tools:rules.bzl", "QUICK_TO_COMPILE", "unit")

package(default_visibility = ["//:collector"])

cc_library(
    name = "prologue",
    srcs = select({"//arch:x86_64": ["x86_64/prologue.cc"]}),
    hdrs = ["prologue.h"],
    deps = [
        "//arch:instruction",
        "//arch:machine",
    ],
)

cc_library(
    name = "trampoline",
    srcs = select({"//arch:x86_64": ["x86_64/trampoline.cc"]}),
    hdrs = ["trampoline.h"],
    deps = [
        ":prologue",
        "//agent/heap:image",
        "//agent/heap:layout",
        "//arch:assembler",
    ],
)

cc_library(
    name = "leftover_hooks",
    srcs = select({"//arch:x86_64": ["x86_64/leftover_hooks.cc"]}),
    hdrs = ["leftover_hooks.h"],
    deps = [
        ":hook_plan",
        "//collector/heap/program:slack",
    ],
)

cc_test(
    name = "prologue_test",
    srcs = select({"//arch:x86_64": ["x86_64/prologue_test.cc"]}),
    copts = QUICK_TO_COMPILE,
    data = ["//tests/heap:prologues.txt"],
    deps = [
        ":trampoline",
        "//third_party:gtest",
    ],
)

unit(
    name = "hook_plan",
    deps = [
        ":trampoline",
        "//collector/heap:agent_file",
        "//collector/heap/program:free_space",
        "//collector/heap/program:loaded_program",
    ],
)

unit(
    name = "patcher",
    deps = [":hook_plan"],
)
