# Stopping a process's threads so that it does not notice, and having one of them work for profd.

load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:collector"])

unit(name = "system_call")

unit(
    name = "tracee",
    deps = ["//collector/proc:proc_dir"],
)

unit(
    name = "descriptor",
    deps = ["//collector/proc:proc_dir"],
)

cc_library(
    name = "wait_kind",
    srcs = select({"//arch:x86_64": ["x86_64/wait_kind.cc"]}),
    hdrs = ["wait_kind.h"],
    deps = [
        ":descriptor",
        "//collector/ptrace:stopped_thread",
    ],
)

cc_test(
    name = "wait_kind_test",
    srcs = select({"//arch:x86_64": ["x86_64/wait_kind_test.cc"]}),
    deps = [
        ":wait_kind",
        "//third_party:gtest",
    ],
)

unit(
    name = "thread_survey",
    deps = [":wait_kind"],
)

unit(
    name = "stub_space",
    deps = ["//collector/heap/program:slack"],
)

cc_library(
    name = "short_transfer",
    srcs = select({"//arch:x86_64": ["x86_64/short_transfer.cc"]}),
    hdrs = ["short_transfer.h"],
    deps = [
        ":descriptor",
        ":stub_space",
        "//arch:assembler",
    ],
)

unit(
    name = "held_threads",
    deps = [
        ":short_transfer",
        ":thread_survey",
        ":tracee",
    ],
)

cc_library(
    name = "borrowed_thread",
    srcs = select({"//arch:x86_64": ["x86_64/borrowed_thread.cc"]}),
    hdrs = ["borrowed_thread.h"],
    deps = [
        ":stub_space",
        ":system_call",
        ":tracee",
        "//arch:assembler",
        "//collector/ptrace:stopped_thread",
    ],
)

unit(
    name = "launch_tracer",
    deps = [
        ":tracee",
        ":wait_kind",
        "//arch:machine",
        "//collector/heap/program:target_memory",
    ],
)
