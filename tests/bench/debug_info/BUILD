cc_binary(
    name = "first_fetch_bench",
    testonly = True,
    srcs = ["first_fetch_bench.cc"],
    data = ["workload.py"],
    deps = [
        "//tests/bench/support:daemon_run",
        "//tests/bench/support:exit_status",
    ],
)

exports_files(
    ["workload.py"],
    visibility = ["//:tests"],
)
