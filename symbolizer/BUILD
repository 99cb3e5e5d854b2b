load("//tools:rules.bzl", "cc_library", "cc_test", "unit")

package(default_visibility = [
    "//:daemon",
    "//:tests",
])

unit(
    name = "module",
    visibility = [
        "//:daemon",
        "//:symbolizer",
        "//:tests",
    ],
    deps = [
        "//symbolizer/dart:names",
        "//symbolizer/dart:vm",
        "//symbolizer/elf:object_names",
        "//symbolizer/runtimes",
        "//symbolizer/unwind:unwind_table",
    ],
)

unit(
    name = "module_cache",
    deps = [
        ":module",
        "//symbolizer/release:file_releaser",
    ],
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
    name = "meaning",
    deps = [
        ":address_space",
        "//symbolizer/jit:code_timeline",
    ],
)
