load("//tools:rules.bzl", "cc_library", "cc_test")

package(default_visibility = ["//symbolizer/elf:__subpackages__"])

cc_library(
    name = "dwarf",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//symbolizer/elf:demangle",
        "//symbolizer/elf:folded",
        "//symbolizer/elf:object_file",
        "//symbolizer/elf:parsing",
        "//symbolizer/elf/debug_files:compression",
        "//third_party:dw",
    ],
)

cc_test(
    name = "debug_info_test",
    srcs = ["debug_info_test.cc"],
    deps = [
        "//symbolizer/elf:testing",
        "//third_party:gtest",
    ],
)
