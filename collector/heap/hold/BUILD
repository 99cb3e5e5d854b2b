# Stopping a process's threads so that it does not notice, and having one of them work for profd.

load("//tools:rules.bzl", "cc_library", "unit")

package(default_visibility = [
    "//:collector",
    "//:tests",
])

unit(name = "system_call")

unit(
    name = "tracee",
    deps = ["//collector/proc:proc_dir"],
)

unit(
    name = "descriptor",
    deps = ["//collector/proc:proc_dir"],
)

unit(
    name = "thread_survey",
    deps = [
        ":descriptor",
        "//collector/heap:process_limits",
        "//collector/ptrace:stopped_thread",
        "//collector/threads:thread_files",
    ],
)

unit(
    name = "stub_space",
    deps = ["//collector/heap:slack"],
)

cc_library(
    name = "short_transfer",
    srcs = ["x86_64/short_transfer.cc"],
    hdrs = ["x86_64/short_transfer.h"],
    deps = [
        ":descriptor",
        ":stub_space",
        "//collector/heap:assembler",
    ],
)

unit(
    name = "held_threads",
    deps = [
        ":short_transfer",
        ":thread_survey",
        ":tracee",
        "//collector/ptrace:stopped_thread",
    ],
)

cc_library(
    name = "borrowed_thread",
    srcs = ["x86_64/borrowed_thread.cc"],
    hdrs = ["x86_64/borrowed_thread.h"],
    deps = [
        ":stub_space",
        ":system_call",
        ":tracee",
        "//collector/heap:assembler",
        "//collector/ptrace:stopped_thread",
    ],
)

unit(
    name = "launch_tracer",
    deps = [
        ":tracee",
        "//collector/ptrace:stopped_thread",
    ],
)
