load("//tools:rules.bzl", "cc_library")

package(default_visibility = ["//:runtimes"])

cc_library(
    name = "python",
    srcs = ["python.cc"],
    deps = ["//runtimes:runtime"],
    alwayslink = True,
)

filegroup(
    name = "tick_reader",
    srcs = [
        "probe.h",
        "walk.bpf.h",
        "walk.h",
    ],
)
