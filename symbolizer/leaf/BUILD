load("//tools:rules.bzl", "cc_library", "unit")

package(default_visibility = [
    "//:daemon",
    "//:symbolizer",
])

cc_library(
    name = "frame_code",
    srcs = ["x86_64/frame_code.cc"],
    hdrs = ["frame_code.h"],
    deps = ["//base"],
)

unit(
    name = "leaf_check",
    deps = [
        ":frame_code",
        "//symbolizer/unwind:unwinder",
    ],
)
