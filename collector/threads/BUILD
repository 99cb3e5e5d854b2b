load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:collector",
    "//:engine",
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
        ":thread_files",
        "//arch:machine",
        "//arch:system_calls",
        "//collector/proc:process_memory",
    ],
)

unit(
    name = "wake_clock",
    test_deps = ["//tests/support:subprocess"],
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
