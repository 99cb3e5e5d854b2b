cc_binary(
    name = "waits_bench",
    testonly = True,
    srcs = ["waits_bench.cc"],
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
