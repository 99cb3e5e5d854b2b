load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:engine"])

unit(
    name = "tracked_heap",
    deps = [
        "//collector/heap:heap_tracker",
        "//engine/sources:source",
        "//profile/store:live_allocations",
    ],
)

unit(
    name = "heap_table",
    deps = [":tracked_heap"],
)

unit(
    name = "heap_control",
    deps = [":heap_table"],
)

unit(
    name = "heap_report",
    precompiled = False,
    deps = [
        ":tracked_heap",
        "//engine/query:advice",
    ],
)

unit(
    name = "heap_source",
    deps = [
        ":heap_control",
        ":heap_report",
    ],
)
