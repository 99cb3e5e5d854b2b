load("//tools:rules.bzl", "unit")

package(
    default_testonly = True,
    default_visibility = [
        "//:cli",
        "//:export",
        "//:profile",
        "//:tests",
    ],
)

unit(
    name = "profile_maker",
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    deps = ["//profile:view"],
)
