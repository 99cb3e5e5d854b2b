load("//tools:rules.bzl", "cc_library")

package(default_visibility = ["//:runtimes"])

cc_library(
    name = "node",
    srcs = ["node.cc"],
    deps = ["//runtimes:runtime"],
    alwayslink = True,
)
