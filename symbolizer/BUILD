load("//tools:rules.bzl", "cc_library", "cc_test", "unit")

package(default_visibility = [
    "//:engine",
    "//:runtimes",
    "//:symbolizer",
])

unit(
    name = "module",
    deps = [
        ":file_extension",
        "//symbolizer/elf:object_names",
    ],
)

unit(
    name = "module_cache",
    deps = ["//symbolizer/release:file_releaser"],
)

cc_library(
    name = "address_space",
    srcs = [
        "address_space.cc",
        "stale_mappings.cc",
    ],
    hdrs = [
        "address_space.h",
        "stale_mappings.h",
    ],
    deps = [
        ":module",
        "//collector/proc:maps",
        "//symbolizer/unwind:unwinder",
    ],
)

cc_test(
    name = "address_space_test",
    srcs = ["address_space_test.cc"],
    deps = [
        ":address_space",
        "//third_party:gtest",
    ],
)

unit(
    name = "resolved_address",
    deps = [
        ":address_space",
        ":frame_namer",
    ],
)

unit(
    name = "file_extension",
    deps = [
        "//symbolizer/elf/dwarf",
        "//symbolizer/elf/symbols:native_region",
        "//symbolizer/unwind:unwind_table",
    ],
)

unit(
    name = "frame_namer",
    deps = [
        "//symbolizer/elf:object_file",
        "//symbolizer/jit:jit_code",
    ],
)
