load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:cli",
    "//:export",
])

unit(
    name = "measure",
    deps = ["//profile:weight"],
)

unit(
    name = "labels",
    deps = [
        ":table",
        "//profile:tags",
    ],
)

unit(
    name = "frame_tree",
    deps = [
        ":allocator_frames",
        ":labels",
        ":measure",
        "//profile:stack_table",
        "//profile/view:shown_stacks",
    ],
)

unit(
    name = "totals",
    deps = [":frame_tree"],
)

unit(
    name = "table",
    deps = [
        "//export:page",
        "//proto:profile",
    ],
)

unit(
    name = "trie_reader",
    deps = ["//proto:profile"],
)

unit(
    name = "allocator_frames",
    deps = [
        "//export:short_name",
        "//profile:sample_type",
    ],
)

unit(
    name = "allocation_sites",
    deps = [":frame_tree"],
)
