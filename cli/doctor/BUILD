load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:cli"])

unit(
    name = "doctor",
    precompiled = False,
    deps = [
        "//export:page",
        "//proto:service",
    ],
)
