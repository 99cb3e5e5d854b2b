package(default_testonly = True)

cc_binary(
    name = "pairs",
    srcs = ["pairs.cc"],
    linkopts = ["-pthread"],
)

cc_binary(
    name = "heap_bench",
    srcs = ["heap_bench.cc"],
    data = [":pairs"],
    visibility = ["//:tests"],
    deps = [
        "//collector/heap:heap_tracker",
        "//tests/bench/support:exit_status",
        "//tests/bench/support:readings",
        "//tests/support:scratch",
        "//tests/support:subprocess",
    ],
)

cc_binary(
    name = "idle_bench",
    srcs = ["idle_bench.cc"],
    data = [
        "//cli:profctl",
        "//daemon:profd",
    ],
    deps = [
        "//tests/bench/support:exit_status",
        "//tests/harm:outside_view",
        "//tests/support:scratch",
        "//tests/support:subprocess",
    ],
)
