load("//tools:rules.bzl", "cc_library", "unit")

package(default_visibility = ["//:runtimes"])

cc_library(
    name = "go",
    srcs = ["go.cc"],
    deps = [
        ":go_functions",
        "//runtimes:runtime",
    ],
    alwayslink = True,
)

unit(
    name = "go_functions",
    deps = [
        ":table_finder",
        "//symbolizer/elf/parsing:leb128",
    ],
)

unit(
    name = "table_finder",
    deps = ["//symbolizer/elf:object_file"],
)
