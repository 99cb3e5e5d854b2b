# Following a runtime's jitdump file as it grows.

load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:engine",
    "//:tests",
])

unit(
    name = "jitdump",
    test_deps = [
        ":jitdump_writer",
        "//tests/support:scratch",
    ],
    deps = [
        "//symbolizer/jit:growing_file",
        ":jitdump_clock",
        ":jitdump_format",
        ":pending_lines",
    ],
)

unit(
    name = "jitdump_clock",
    deps = [
        "//arch:machine",
        "//base",
    ],
)

unit(
    name = "jitdump_format",
    deps = [
        "//arch:machine",
        "//symbolizer/jit:code_timeline",
    ],
)

unit(
    name = "jitdump_writer",
    testonly = True,
    deps = [":jitdump_format"],
)

unit(
    name = "pending_lines",
    deps = ["//base:base"],
)
