load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:symbolizer"])

unit(
    name = "lasting_mounts",
    deps = ["//base"],
)

unit(
    name = "file_copier",
    test_deps = ["//tests/support:scratch"],
    deps = ["//symbolizer/elf:object_file"],
)

unit(
    name = "file_releaser",
    deps = [
        ":file_copier",
        ":lasting_mounts",
        "//symbolizer:module",
    ],
)
