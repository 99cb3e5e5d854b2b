cc_binary(
    name = "waits_bench",
    testonly = True,
    srcs = ["waits_bench.cc"],
    data = ["//tests/programs"],
    deps = [
        "//collector/proc:proc_dir",
        "//tests/bench/support:daemon_run",
        "//tests/bench/support:exit_status",
        "//tests/bench/support:readings",
    ],
)
