load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:engine",
    "//:symbolizer",
    "//:tests",
])

unit(name = "fair_mutex")

unit(
    name = "jit_code",
    deps = ["//base"],
)

unit(
    name = "code_claim",
    test_deps = [":code_timeline"],
    deps = [":jit_code"],
)

unit(
    name = "code_timeline",
    deps = [
        ":code_claim",
        ":code_memory",
    ],
)

unit(
    name = "growing_file",
    deps = [":code_timeline"],
)

unit(
    name = "perf_map",
    test_deps = ["//tests/support:scratch"],
    deps = [":growing_file"],
)

unit(
    name = "code_memory",
    deps = [
        ":fair_mutex",
        "//third_party:absl",
    ],
)
