cc_binary(
    name = "first_fetch_bench",
    testonly = True,
    srcs = ["first_fetch_bench.cc"],
    data = [
        "workload.py",
        "//cli:profctl",
        "//daemon:profd",
    ],
    deps = [
        "//tests/support:scratch",
        "//tests/support:subprocess",
    ],
)

exports_files(
    ["workload.py"],
    visibility = ["//:tests"],
)
