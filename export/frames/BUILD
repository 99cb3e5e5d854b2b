load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:cli",
    "//:export",
])

unit(name = "measure")

unit(
    name = "labels",
    deps = [
        "//export:table",
        "//profile:tags",
    ],
)

unit(
    name = "frame_tree",
    deps = [
        ":labels",
        ":measure",
        "//export:allocator_frames",
        "//export:estimate",
        "//export:trie_reader",
        "//profile:shown_stacks",
    ],
)

unit(
    name = "totals",
    deps = [":frame_tree"],
)
