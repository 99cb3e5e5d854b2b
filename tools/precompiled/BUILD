load("//tools:rules.bzl", "QUICK_TO_COMPILE")
load(":rule.bzl", "precompiled_header")

package(default_visibility = ["//visibility:public"])

precompiled_header(
    name = "optimized",
    hdrs = ["common.h"],
)

precompiled_header(
    name = "quick",
    hdrs = [
        "test.h",
        "common.h",
    ],
    copts = QUICK_TO_COMPILE,
)
