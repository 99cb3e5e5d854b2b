load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:daemon",
    "//:symbolizer",
    "//:tests",
])

unit(
    name = "object_file",
    deps = [
        "//base",
        "//third_party:dw",
    ],
)

cc_library(
    name = "parsing",
    srcs = ["lexical_path.cc"],
    hdrs = [
        "leb128.h",
        "lexical_path.h",
        "problems.h",
        "range_map.h",
    ],
    visibility = [":__subpackages__"],
    deps = ["//base"],
)

unit(
    name = "demangle",
    deps = ["//third_party:iberty"],
)

cc_library(
    name = "regions",
    srcs = [
        "linkage_table.cc",
        "region_finder.cc",
        "symbol_table.cc",
        "unwind_ranges.cc",
        "x86_64/stubs.cc",
    ],
    hdrs = [
        "linkage_table.h",
        "native_region.h",
        "region_finder.h",
        "symbol_table.h",
        "unwind_ranges.h",
        "x86_64/stubs.h",
    ],
    visibility = ["//visibility:private"],
    deps = [
        ":demangle",
        ":object_file",
        ":parsing",
    ],
)

unit(
    name = "object_names",
    deps = [
        ":regions",
        "//symbolizer/elf/debug_files:debug_file_finder",
        "//symbolizer/elf/dwarf",
    ],
)
