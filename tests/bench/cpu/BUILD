cc_binary(
    name = "cpu_bench",
    testonly = True,
    srcs = ["cpu_bench.cc"],
    data = [
        "//cli:profctl",
        "//daemon:profd",
        "//tests/programs:large_compile.cc",
    ],
    deps = [
        "//tests/support:scratch",
        "//tests/support:subprocess",
    ],
)
