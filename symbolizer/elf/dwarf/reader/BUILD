# Reading DIEs and line tables from an untrusted file, within a budget.

load("//tools:rules.bzl", "cc_library")

package(default_visibility = ["//:symbolizer"])

cc_library(
    name = "reader",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//symbolizer/elf/debug_files:compression",
        "//symbolizer/elf/parsing:leb128",
        "//symbolizer/elf/parsing:lexical_path",
        "//symbolizer/elf/parsing:parse_budget",
        "//symbolizer/elf/parsing:problems",
        "//symbolizer/elf/parsing:range_map",
        "//third_party:dw",
    ],
)
