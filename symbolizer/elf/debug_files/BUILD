load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:runtimes",
    "//:symbolizer",
    "//:tests",
])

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
        "//symbolizer/elf/parsing:leb128",
    ],
)

unit(
    name = "debuginfod_client",
    test_deps = [
        ":loopback_server",
        "//symbolizer/elf:testing",
    ],
    deps = ["//base"],
)

unit(
    name = "debug_file_finder",
    precompiled = False,
    test_deps = [
        "//symbolizer/elf:testing",
        "//tests/support:dead_mount",
        "//tests/support:privilege",
    ],
    deps = [
        ":debug_links",
        ":debuginfod_client",
        ":linked_file",
        "//symbolizer/elf/parsing:problems",
    ],
)

unit(
    name = "linked_file",
    deps = ["//symbolizer/elf:object_file"],
)

unit(
    name = "loopback_server",
    testonly = True,
    deps = ["//base"],
)
