package(default_testonly = True)

cc_binary(
    name = "replay_bench",
    srcs = ["replay_bench.cc"],
    data = ["//tests/programs:large_compile.cc"],
    deps = [
        "//collector:live_host",
        "//collector/perf/ring:cpu_rings",
        "//collector/proc:cpus",
        "//engine/tracking:target_table",
        "//tests/bench/support:exit_status",
        "//tests/bench/support:readings",
        "//tests/support:subprocess",
    ],
)
