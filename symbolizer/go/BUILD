load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:symbolizer"])

unit(
    name = "go_functions",
    deps = ["//symbolizer/elf:object_file"],
)
