# Dividing a file's code into functions, and naming them without DWARF.

load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:runtimes",
    "//:symbolizer",
])

unit(
    name = "demangle",
    deps = ["//third_party:iberty"],
)

unit(
    name = "folded",
    test_deps = [
        "//symbolizer:module",
        "//symbolizer/elf:testing",
    ],
    deps = [
        ":demangle",
        "//symbolizer/elf:object_file",
    ],
)

unit(
    name = "linkage_table",
    deps = [
        "//arch:linkage_stubs",
        "//arch:machine",
        "//symbolizer/elf:object_file",
        "//symbolizer/elf/parsing:parse_budget",
        "//symbolizer/elf/parsing:problems",
        "//symbolizer/elf/parsing:range_map",
    ],
)

unit(
    name = "native_region",
    deps = ["//base"],
)

unit(
    name = "region_finder",
    test_deps = ["//symbolizer/elf:testing"],
    deps = [
        ":linkage_table",
        ":native_region",
        ":symbol_table",
        "//arch:function_bounds",
        "//symbolizer/elf/frames:frame_table",
    ],
)

unit(
    name = "symbol_table",
    deps = [
        ":folded",
        "//symbolizer/elf/parsing:parse_budget",
        "//symbolizer/elf/parsing:problems",
        "//symbolizer/elf/parsing:range_map",
    ],
)
