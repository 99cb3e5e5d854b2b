load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:engine"])

unit(
    name = "event_source",
    deps = [
        ":sample_rate",
        ":source",
        "//profile/store:loss_log",
    ],
)

unit(
    name = "object_source",
    deps = ["//engine/sources/heap:heap_source"],
)

unit(
    name = "source",
    deps = [
        "//engine:ingest_thread",
        "//engine/query:capture",
        "//engine/query:coverage",
        "//engine/query:scope",
    ],
)

unit(
    name = "sample_rate",
    deps = ["//base"],
)
