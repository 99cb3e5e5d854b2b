load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:cli",
    "//:daemon",
    "//:export",
    "//:tests",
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
        "//profile:kind_names",
    ],
)
