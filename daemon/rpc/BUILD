load("//tools:rules.bzl", "QUICK_TO_COMPILE", "unit")

package(default_visibility = ["//:daemon"])

unit(
    name = "rpc",
    deps = [
        ":rpc_service",
        "//daemon:options",
        "//daemon/access:handed_connections",
        "//daemon/settings:address",
        "//third_party:grpc_reflection",
    ],
)

unit(
    name = "rpc_service",
    deps = [
        "//daemon:api",
        "//daemon:log",
        "//daemon:trim_heap",
        "//profile:chunks",
        "//proto:service_grpc",
    ],
)
