# What the parsers of a file's tables have in common.

load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:symbolizer"])

unit(
    name = "leb128",
    visibility = [
        "//:runtimes",
        "//:symbolizer",
    ],
    deps = ["//base"],
)

unit(
    name = "parse_budget",
    deps = ["//base:base"],
)

unit(
    name = "problems",
    deps = ["//base"],
)

unit(
    name = "range_map",
    deps = ["//base"],
)
