load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:cli",
    "//:daemon",
    "//:engine",
    "//:export",
    "//:profile",
])

unit(
    name = "weight",
    deps = [":sample_type"],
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
        ":sample_type",
        ":tags",
    ],
)

unit(
    name = "chunks",
    deps = [
        "//proto:profile",
        "//third_party:absl",
    ],
)

unit(
    name = "sample_type",
    test_deps = [
        ":chunks",
        "//profile/testing:profile_maker",
    ],
    deps = [
        ":near_matches",
        "//proto:service",
    ],
)

unit(
    name = "stack_table",
    deps = [
        "//proto:profile",
        "//third_party:absl",
    ],
)
