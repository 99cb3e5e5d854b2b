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
        "//export/frames:totals",
        "//export/report:summary",
    ],
)

unit(
    name = "diff_text",
    deps = [":comparison"],
)
