load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:cli"])

unit(
    name = "stacks_text",
    deps = [
        "//export:page",
        "//proto:service",
    ],
)
