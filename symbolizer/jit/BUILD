load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:daemon",
    "//:symbolizer",
])

unit(
    name = "code_timeline",
    deps = ["//base"],
)

unit(
    name = "perf_map",
    test_deps = ["//tests/support:scratch"],
    deps = [":code_timeline"],
)
