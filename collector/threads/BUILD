load("//tools:rules.bzl", "cc_library", "unit")

package(default_visibility = [
    "//:collector",
    "//:daemon",
    "//:tests",
])

unit(
    name = "thread_files",
    deps = ["//collector/proc:proc_dir"],
)

unit(
    name = "trace_refusal",
    deps = [
        ":thread_files",
        "//collector/proc:process_memory",
    ],
)

unit(
    name = "blocked_thread",
    deps = [
        ":system_calls",
        ":thread_files",
        "//collector/proc:process_memory",
    ],
)

unit(
    name = "wake_clock",
    test_deps = [
        "//collector/proc:cpus",
        "//tests/support:subprocess",
    ],
    deps = [":thread_files"],
)

unit(
    name = "stolen_time",
    deps = ["//base"],
)

unit(
    name = "pace",
    deps = ["//base"],
)

genrule(
    name = "system_call_list",
    outs = ["x86_64/system_call_list.inc"],
    cmd = "echo '#include <asm/unistd.h>' | gcc -E -dM -x c - | " +
          "sed -nE 's/^#define __NR_([a-z0-9_]+) ([0-9]+)$$/{\\2, \"\\1\"},/p' | sort > $@",
)

cc_library(
    name = "system_calls",
    srcs = [
        "x86_64/system_call_list.inc",
        "x86_64/system_calls.cc",
    ],
    hdrs = ["x86_64/system_calls.h"],
    deps = ["//base"],
)
