cc_binary(
    name = "service_bench",
    testonly = True,
    srcs = ["service_bench.cc"],
    data = [
        "//cli:profctl",
        "//daemon:profd",
        "//tests/programs",
    ],
    deps = [
        "//collector/proc:proc_dir",
        "//tests/support:scratch",
        "//tests/support:subprocess",
    ],
)
