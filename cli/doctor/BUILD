load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:cli"])

unit(
    name = "doctor",
    precompiled = False,
    deps = [
        ":probes",
        "//export:page",
        "//proto:service",
    ],
)

unit(
    name = "probes",
    deps = ["//base"],
)
