load("//tools:rules.bzl", "QUICK_TO_COMPILE")

cc_binary(
    name = "runtimes_bench",
    testonly = True,
    srcs = ["runtimes_bench.cc"],
    copts = QUICK_TO_COMPILE,
    data = [
        "Laps.java",
        "laps.py",
        "//tests/bench/debug_info:workload.py",
    ],
    deps = [
        "//tests/bench/support:daemon_run",
        "//tests/bench/support:exit_status",
        "//tests/bench/support:readings",
        "//tests/support:folded",
    ],
)
