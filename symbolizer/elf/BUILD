load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:daemon",
    "//:symbolizer",
    "//:tests",
])

unit(
    name = "object_file",
    deps = [
        "//base",
        "//third_party:dw",
    ],
)
