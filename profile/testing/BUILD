load("//tools:rules.bzl", "QUICK_TO_COMPILE", "unit")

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
    copts = QUICK_TO_COMPILE,
    deps = ["//profile/view"],
)
