load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:engine"])

unit(
    name = "advice",
    deps = [
        ":capture",
        "//runtimes:examples",
    ],
)

unit(
    name = "capture",
    deps = [
        "//engine/record:kernel_frames",
        "//engine/tracking:target",
    ],
)

unit(
    name = "capturer",
    deps = [
        "//engine/sources:source",
        "//profile/query:filter",
    ],
)

unit(
    name = "coverage",
    deps = [
        "//engine/tracking:target_facts",
        "//profile/store:sample_store",
    ],
)

unit(
    name = "status_report",
    deps = [
        ":advice",
        "//proto:service",
    ],
)

unit(
    name = "scope",
    precompiled = False,
    deps = [
        "//engine:caller",
        "//engine/tracking:target_table",
        "//profile:near_matches",
        "//proto:service",
    ],
)

unit(
    name = "request_limits",
    deps = [
        "//engine:options",
        "//profile:sample_type",
        "//profile/query:fetch_window",
    ],
)
