cc_binary(
    name = "service_bench",
    testonly = True,
    srcs = ["service_bench.cc"],
    data = [
        "//cli:profctl",
        "//daemon:profd",
    ],
    deps = [
        "//collector/proc:proc_dir",
        "//tests/bench/support:exit_status",
        "//tests/support:scratch",
        "//tests/support:subprocess",
    ],
)
