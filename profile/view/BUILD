load("//tools:rules.bzl", "cc_library", "cc_test", "unit")

package(default_visibility = [
    "//:cli",
    "//:engine",
    "//:export",
    "//:profile",
    "//:tests",
])

cc_library(
    name = "view",
    srcs = [
        "ticks.cc",
        "ticks.h",
        "trie_builder.cc",
        "trie_builder.h",
        "view.cc",
    ],
    hdrs = ["view.h"],
    deps = [
        ":compact",
        ":paths",
        ":trie_encoder",
        "//profile:validate",
    ],
)

cc_test(
    name = "view_test",
    srcs = [
        "view_property_test.cc",
        "view_test.cc",
    ],
    deps = [
        "//profile:chunks",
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
        ":view",
        "//profile:chunks",
    ],
)

unit(
    name = "paths",
    deps = [":shown_stacks"],
)

unit(
    name = "shown_stacks",
    deps = [
        "//profile:tags",
        "//profile:weight",
        "//third_party:absl",
    ],
)

unit(
    name = "trie_encoder",
    deps = [
        "//proto:profile",
        "//third_party:absl",
    ],
)

unit(
    name = "compact",
    deps = ["//profile/query:filter"],
)
