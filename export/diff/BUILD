load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:cli",
    "//:export",
    "//:tests",
])

unit(
    name = "change",
    deps = [
        "//export/frames:measure",
        "//third_party:absl",
    ],
)

unit(
    name = "comparison",
    test_deps = [
        ":diff_text",
        "//profile/testing:profile_maker",
    ],
    deps = [
        ":change",
        "//export:summary",
        "//export/frames:totals",
        "//profile:kind_names",
    ],
)

unit(
    name = "diff_text",
    deps = [":comparison"],
)
