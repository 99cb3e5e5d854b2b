load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:collector",
    "//:engine",
    "//:runtimes",
    "//:tests",
])

unit(
    name = "perf_event",
    deps = [
        "//arch:machine",
        "//collector:sampler",
    ],
)

unit(
    name = "refusal",
    deps = ["//collector:process"],
)

unit(
    name = "sample_clock",
    deps = ["//base"],
)

unit(
    name = "breakpoint_bursts",
    test_deps = [
        "//tests/support:privilege",
        "//tests/support:subprocess",
    ],
    test_tags = ["local"],
    deps = [
        "//collector/perf/ring:cpu_rings",
        "//collector/proc:proc_dir",
    ],
)

unit(name = "double_detector")

unit(
    name = "per_thread_sampler",
    deps = [
        ":named_events",
        ":sample_clock",
    ],
)

unit(
    name = "named_events",
    test_deps = ["//collector:live_host"],
    test_tags = ["local"],
    deps = [
        ":double_detector",
        ":thread_events",
    ],
)

unit(
    name = "thread_events",
    deps = ["//collector/perf/ring:cpu_rings"],
)
