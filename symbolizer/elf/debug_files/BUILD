load("//tools:rules.bzl", "unit")

package(default_visibility = ["//symbolizer/elf:__subpackages__"])

unit(
    name = "compression",
    deps = [
        "//symbolizer/elf:object_file",
        "//third_party:deflate",
        "//third_party:lzma",
        "//third_party:zstd",
    ],
)

unit(
    name = "debug_links",
    deps = [
        ":compression",
        "//symbolizer/elf:parsing",
    ],
)

unit(
    name = "debuginfod_client",
    visibility = [
        "//:daemon",
        "//:symbolizer",
    ],
    test_deps = [
        ":loopback_server",
        "//symbolizer/elf:testing",
        "//tests/support:subprocess",
    ],
    deps = ["//base"],
)

unit(
    name = "debug_file_finder",
    test_deps = [
        "//symbolizer/elf:testing",
        "//tests/support:dead_mount",
        "//tests/support:privilege",
    ],
    deps = [
        ":debug_links",
        ":debuginfod_client",
        ":linked_file",
    ],
)

unit(
    name = "linked_file",
    visibility = ["//:symbolizer"],
    deps = ["//symbolizer/elf:object_file"],
)

unit(
    name = "loopback_server",
    testonly = True,
    visibility = ["//:tests"],
    deps = ["//base"],
)
