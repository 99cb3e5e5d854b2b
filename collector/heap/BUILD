load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:collector",
    "//:daemon",
    "//:tests",
])

unit(
    name = "heap_events",
    deps = ["//base"],
)

unit(
    name = "heap_tracker",
    deps = [":heap_events"],
)

unit(
    name = "ring_reader",
    deps = [
        "//agent/heap:ring",
        "//base",
    ],
)
