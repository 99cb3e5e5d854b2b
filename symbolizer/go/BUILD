load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:symbolizer"])

unit(
    name = "table_finder",
    deps = ["//symbolizer/elf:object_file"],
)

unit(
    name = "go_functions",
    deps = [":table_finder"],
)
