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
        "//export:allocation_sites",
        "//export:trie_reader",
    ],
)

unit(
    name = "totals",
    deps = [":frame_tree"],
)
