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
        ":code_room",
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
    name = "pending_lines",
    deps = ["//base"],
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
        ":pending_lines",
    ],
)

unit(
    name = "jitdump_writer",
    testonly = True,
    deps = [":jitdump_format"],
)
