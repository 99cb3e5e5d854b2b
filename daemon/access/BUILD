load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:daemon"])

unit(
    name = "caller",
    deps = ["//collector/proc:owner"],
)

unit(
    name = "peer",
    deps = [":caller"],
)

unit(
    name = "scope",
    deps = [
        ":caller",
        "//daemon/targets:target",
        "//profile:near_matches",
        "//proto:service",
    ],
)
