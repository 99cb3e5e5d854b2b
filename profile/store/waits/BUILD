load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:engine"])

unit(
    name = "time_sheet",
    deps = [
        ":blind_time",
        "//profile/store:segment",
    ],
)

unit(
    name = "blind_time",
    deps = ["//base:base"],
)
