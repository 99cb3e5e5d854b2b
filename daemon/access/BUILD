load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:daemon"])

unit(
    name = "caller",
    deps = ["//collector/proc:owner"],
)

unit(
    name = "peer",
    deps = [":client_quota"],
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

unit(
    name = "client_quota",
    deps = [":caller"],
)

unit(
    name = "build_queue",
    deps = [":client_quota"],
)

unit(
    name = "handed_connections",
    deps = [":client_quota"],
)

unit(
    name = "request_limits",
    deps = [
        "//base",
        "//daemon:fetch_window",
        "//proto:service",
    ],
)
