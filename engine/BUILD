load("//tools:rules.bzl", "unit")

# The daemon sees only :engine and the types in its signatures.
package(default_visibility = ["//:engine"])

unit(
    name = "caller",
    visibility = [
        "//:daemon",
        "//:engine",
    ],
    deps = ["//collector/proc:owner"],
)

unit(
    name = "engine",
    visibility = [
        "//:daemon",
        "//:engine",
    ],
    deps = [
        ":fetch_observer",
        ":ingest",
        "//engine/query:request_limits",
        "//engine/quota:build_queue",
        "//engine/sources/waits:thread_stacks",
    ],
)

unit(
    name = "ingest",
    deps = [
        ":attacher",
        "//engine/query:capturer",
        "//engine/sources:event_source",
        "//engine/sources:object_source",
        "//engine/sources/waits:wait_source",
    ],
)

unit(
    name = "ingest_thread",
    deps = ["//base"],
)

unit(
    name = "attacher",
    deps = [
        ":options",
        "//engine/query:status_report",
        "//engine/sources/cpu:cpu_source",
        "//engine/tracking:process_tree",
    ],
)

unit(
    name = "fetch_observer",
    visibility = [
        "//:daemon",
        "//:engine",
    ],
    deps = ["//base"],
)

unit(
    name = "options",
    visibility = [
        "//:daemon",
        "//:engine",
    ],
    deps = [
        "//collector:host",
        "//collector/heap:heap_events",
    ],
)

unit(
    name = "process_group",
    visibility = [
        "//:daemon",
        "//:engine",
    ],
    deps = [
        "//collector/proc:cgroup",
        "//profile/store:segment",
    ],
)
