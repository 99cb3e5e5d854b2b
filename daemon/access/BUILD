load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:daemon"])

unit(
    name = "peer",
    deps = [":client_quota"],
)

unit(
    name = "client_quota",
    deps = ["//engine:caller"],
)

unit(
    name = "handed_connections",
    deps = [":client_quota"],
)
