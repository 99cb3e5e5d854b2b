cc_binary(
    name = "dart_bench",
    testonly = True,
    srcs = ["dart_bench.cc"],
    data = [
        "//cli:profctl",
        "//daemon:profd",
    ],
    deps = ["//tests/runtimes:dart_program"],
)
