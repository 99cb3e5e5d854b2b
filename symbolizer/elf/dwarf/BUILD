load("//tools:rules.bzl", "cc_library", "cc_test")

package(default_visibility = ["//:symbolizer"])

cc_library(
    name = "dwarf",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//symbolizer/elf/dwarf/reader",
        "//symbolizer/elf/symbols:folded",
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
