load("//tools:rules.bzl", "unit")

package(default_visibility = ["//visibility:public"])

unit(
    name = "values",
    deps = ["//base"],
)

unit(
    name = "local_time",
    deps = ["//base"],
)
