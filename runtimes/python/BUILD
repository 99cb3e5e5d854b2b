load("//tools:rules.bzl", "cc_library")

package(default_visibility = ["//:runtimes"])

cc_library(
    name = "python",
    srcs = ["python.cc"],
    deps = ["//runtimes:runtime"],
    alwayslink = True,
)
