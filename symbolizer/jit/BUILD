load("//tools:rules.bzl", "cc_library", "unit")

package(default_visibility = [
    "//:daemon",
    "//:symbolizer",
    "//:tests",
])

unit(name = "fair_mutex")

unit(
    name = "code_room",
    deps = [
        ":fair_mutex",
        "//third_party:absl",
    ],
)

unit(
    name = "code_timeline",
    deps = [
        ":code_room",
        "//base",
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

cc_library(
    name = "cycle_counter",
    hdrs = ["x86_64/cycle_counter.h"],
)

unit(
    name = "jitdump_clock",
    deps = [
        ":cycle_counter",
        "//base",
    ],
)

unit(
    name = "jitdump_format",
    deps = [
        ":code_timeline",
        ":cycle_counter",
    ],
)

unit(
    name = "jitdump",
    test_deps = [
        ":jitdump_writer",
        "//tests/support:scratch",
    ],
    deps = [
        ":growing_file",
        ":jitdump_clock",
        ":jitdump_format",
    ],
)

unit(
    name = "jitdump_writer",
    testonly = True,
    deps = [":jitdump_format"],
)
