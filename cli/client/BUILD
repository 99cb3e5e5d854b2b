load("//tools:rules.bzl", "QUICK_TO_COMPILE", "unit")

package(default_visibility = ["//:cli"])

unit(
    name = "client",
    copts = QUICK_TO_COMPILE,
    visibility = [
        "//:cli",
        "//:daemon",
    ],
    deps = [
        "//profile:validate",
        "//proto:service_grpc",
    ],
)

unit(
    name = "fake_daemon",
    testonly = True,
    copts = QUICK_TO_COMPILE,
    deps = [
        "//profile:chunks",
        "//profile/view",
        "//proto:service_grpc",
    ],
)
