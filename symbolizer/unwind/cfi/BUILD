# Turning a file's call frame information into rules.

load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:symbolizer",
    "//:tests",
])

unit(
    name = "cfi",
    test_deps = ["//third_party:dw"],
    deps = [
        ":general_rule",
        "//symbolizer/elf/frames:frame_table",
    ],
)

unit(
    name = "expression",
    deps = [
        "//symbolizer/elf/parsing:leb128",
        "//symbolizer/unwind:frame",
    ],
)

unit(
    name = "frame_program",
    deps = ["//symbolizer/elf/frames:frame_entry"],
)

unit(
    name = "general_rule",
    deps = [
        ":expression",
        ":frame_program",
        "//arch:machine",
    ],
)
