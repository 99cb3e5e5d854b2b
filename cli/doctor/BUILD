load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:cli"])

unit(
    name = "doctor",
    precompiled = False,
    deps = [
        ":trial",
        "//export:page",
    ],
)

unit(
    name = "trial",
    deps = ["//cli/client"],
)
