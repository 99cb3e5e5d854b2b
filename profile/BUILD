load("//tools:rules.bzl", "cc_library", "cc_test", "unit")

package(default_visibility = [
    "//:cli",
    "//:daemon",
    "//:export",
    "//:profile",
    "//:tests",
])

unit(
    name = "weight",
    deps = ["//proto:profile"],
)

unit(
    name = "kind_names",
    deps = ["//proto:profile"],
)

unit(
    name = "tags",
    deps = ["//proto:profile"],
)

unit(
    name = "near_matches",
    deps = ["//base"],
)

unit(
    name = "validate",
    deps = [
        ":tags",
        ":weight",
        "//base",
    ],
)

unit(
    name = "thread_match",
    deps = [
        "//base",
        "//proto:profile",
    ],
)

unit(
    name = "filter",
    deps = [
        ":near_matches",
        ":tags",
        ":thread_match",
        "//base",
    ],
)

unit(
    name = "paths",
    deps = [":shown_stacks"],
)

unit(
    name = "shown_stacks",
    deps = [
        ":tags",
        ":weight",
        "//third_party:absl",
    ],
)

cc_library(
    name = "view",
    srcs = [
        "compact.cc",
        "compact.h",
        "ticks.cc",
        "ticks.h",
        "trie_builder.cc",
        "trie_builder.h",
        "view.cc",
        "weighted_tree.h",
    ],
    hdrs = ["view.h"],
    deps = [
        ":filter",
        ":paths",
        ":trie_encoder",
        ":validate",
        "//base",
        "//proto:profile",
    ],
)

cc_library(
    name = "chunks",
    srcs = ["chunks.cc"],
    hdrs = ["chunks.h"],
    deps = [
        "//proto:profile",
        "//third_party:absl",
    ],
)

cc_test(
    name = "view_test",
    srcs = [
        "view_property_test.cc",
        "view_test.cc",
    ],
    deps = [
        ":chunks",
        ":view",
        "//profile/testing:profile_maker",
        "//third_party:gtest",
    ],
)

cc_binary(
    name = "view_bench",
    testonly = True,
    srcs = ["view_bench.cc"],
    tags = ["manual"],
    deps = [
        ":chunks",
        ":view",
    ],
)

unit(
    name = "trie_encoder",
    deps = [
        "//proto:profile",
        "//third_party:absl",
    ],
)
