load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:collector",
    "//:tests",
])

unit(
    name = "ring",
    deps = [":record"],
)

unit(
    name = "record",
    deps = [
        "//arch:machine",
        "//collector:events",
    ],
)

unit(
    name = "cpu_rings",
    deps = [
        "//collector/perf:perf_event",
        "//collector/perf:refusal",
        ":ring",
        "//collector/proc:cpus",
    ],
)
