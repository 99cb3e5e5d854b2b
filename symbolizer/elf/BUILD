load("//tools:rules.bzl", "cc_library", "cc_test", "unit")

package(default_visibility = [
    "//:runtimes",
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

unit(
    name = "name_tables",
    deps = [
        "//symbolizer/elf/debug_files:debug_file_finder",
        "//symbolizer/elf/dwarf",
        "//symbolizer/elf/symbols:region_finder",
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
    name = "hostile_files_test",
    srcs = [
        "damage_test.cc",
        "limits_test.cc",
    ],
    deps = [
        ":elf_writer",
        ":testing",
        "//third_party:gtest",
    ],
)
