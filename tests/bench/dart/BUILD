cc_binary(
    name = "dart_bench",
    testonly = True,
    srcs = ["dart_bench.cc"],
    deps = [
        "//tests/bench/support:daemon_run",
        "//tests/bench/support:exit_status",
        "//tests/bench/support:readings",
        "//tests/runtimes:dart_program",
    ],
)
