load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:cli",
    "//:daemon",
    "//:engine",
    "//:export",
    "//:profile",
])

unit(
    name = "window",
    deps = [
        "//base/input:local_time",
        "//profile:near_matches",
        "//proto:service",
    ],
)

unit(
    name = "query",
    deps = [
        ":window",
        "//base/input:values",
        "//profile:sample_type",
    ],
)

unit(
    name = "filter",
    deps = [
        ":thread_match",
        "//profile:sample_type",
        "//profile:tags",
    ],
)

unit(
    name = "thread_match",
    deps = [
        "//base",
        "//proto:profile",
    ],
)

unit(
    name = "fetch_window",
    deps = [
        "//base:base",
        "//proto:service",
    ],
)
