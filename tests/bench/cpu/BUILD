load("//tools:rules.bzl", "QUICK_TO_COMPILE")

package(default_testonly = True)

cc_binary(
    name = "drain",
    srcs = ["drain.c"],
)

cc_binary(
    name = "laps",
    srcs = [
        "laps.c",
        "//tests/programs:common.h",
    ],
    linkopts = ["-pthread"],
)

cc_binary(
    name = "cpu_bench",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    copts = QUICK_TO_COMPILE,
    data = [
        "workload.js",
        ":drain",
        ":laps",
        "//tests/bench/debug_info:workload.py",
        "//tests/bench/heap:heap_bench",
        "//tests/programs:large_compile.cc",
    ],
    deps = [
        "//tests/bench/support:daemon_run",
        "//tests/bench/support:exit_status",
        "//tests/bench/support:readings",
        "//tests/runtimes:dart_program",
        "//tests/support:rpc_client",
    ],
)
