load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:cli",
    "//:daemon",
    "//:export",
    "//:profile",
    "//:tests",
])

unit(
    name = "view",
    deps = [
        "//base",
        "//proto:profile",
    ],
)

unit(
    name = "chunks",
    deps = [
        "//proto:profile",
        "//third_party:absl",
    ],
)
