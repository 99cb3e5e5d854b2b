# Reading DIEs and line tables from an untrusted file, within a budget.

load("//tools:rules.bzl", "cc_library", "cc_test")

package(default_visibility = ["//:symbolizer"])

cc_library(
    name = "reader",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//symbolizer/elf/debug_files:compression",
        "//symbolizer/elf/parsing:leb128",
        "//symbolizer/elf/parsing:parse_budget",
        "//symbolizer/elf/parsing:problems",
        "//symbolizer/elf/parsing:range_map",
        "//third_party:dw",
    ],
)

cc_test(
    name = "line_header_test",
    srcs = ["line_header_test.cc"],
    deps = [
        ":reader",
        "//third_party:gtest",
    ],
)
