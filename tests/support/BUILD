load("//tools:rules.bzl", "unit")

package(
    default_testonly = True,
    default_visibility = ["//visibility:public"],
)

unit(name = "scratch")
