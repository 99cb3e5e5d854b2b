load("//tools:rules.bzl", "cc_library", "cc_test", "unit")

package(default_visibility = [
    "//:daemon",
    "//:symbolizer",
    "//:tests",
])

cc_library(
    name = "object_file",
    srcs = [
        "elf_headers.cc",
        "object_file.cc",
        "segment_sections.cc",
    ],
    hdrs = [
        "elf_headers.h",
        "file_store.h",
        "object_file.h",
        "section.h",
        "segment_sections.h",
    ],
    deps = ["//base"],
)

cc_library(
    name = "parsing",
    srcs = [
        "allowance.cc",
        "lexical_path.cc",
    ],
    hdrs = [
        "allowance.h",
        "leb128.h",
        "lexical_path.h",
        "problems.h",
        "range_map.h",
    ],
    visibility = ["//:symbolizer"],
    deps = ["//base"],
)

cc_library(
    name = "demangle",
    srcs = ["demangle.cc"],
    hdrs = ["demangle.h"],
    deps = ["//third_party:iberty"],
)

cc_library(
    name = "folded",
    srcs = ["folded.cc"],
    hdrs = ["folded.h"],
    deps = [
        ":demangle",
        ":object_file",
    ],
)

cc_library(
    name = "function_bounds",
    srcs = ["x86_64/function_bounds.cc"],
    hdrs = ["x86_64/function_bounds.h"],
    deps = [
        "//base",
        "//third_party:zydis",
    ],
)

cc_library(
    name = "regions",
    srcs = [
        "linkage_table.cc",
        "region_finder.cc",
        "symbol_table.cc",
        "x86_64/stubs.cc",
    ],
    hdrs = [
        "linkage_table.h",
        "native_region.h",
        "region_finder.h",
        "symbol_table.h",
        "x86_64/stubs.h",
    ],
    visibility = ["//visibility:private"],
    deps = [
        ":demangle",
        ":folded",
        ":function_bounds",
        ":object_file",
        ":parsing",
        "//symbolizer/elf/frames:frame_table",
    ],
)

unit(
    name = "name_tables",
    visibility = ["//visibility:private"],
    deps = [
        ":regions",
        "//symbolizer/elf/debug_files:debug_file_finder",
        "//symbolizer/elf/dwarf",
    ],
)

unit(
    name = "names_pool",
    deps = ["//base"],
)

unit(
    name = "object_names",
    deps = [
        ":name_tables",
        ":names_pool",
    ],
)

unit(
    name = "elf_writer",
    testonly = True,
    deps = [":object_file"],
)

unit(
    name = "testing",
    testonly = True,
    data = ["//symbolizer/elf/testdata"],
    deps = [
        ":object_names",
        "//tests/support:scratch",
        "//tests/support:subprocess",
    ],
)

cc_test(
    name = "elf_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":elf_writer",
        ":testing",
        "//symbolizer:module",
        "//third_party:gtest",
    ],
)
