# Steps through Java frames, and remembers what their addresses mean.

load("//tools:rules.bzl", "QUICK_TO_COMPILE", "unit")

package(default_visibility = ["//:runtimes"])

cc_library(
    name = "frame_shape",
    srcs = select({"//arch:x86_64": ["x86_64/frame_shape.cc"]}),
    hdrs = ["frame_shape.h"],
    deps = [
        "//arch:instruction",
        "//arch:unwind_rule",
    ],
)

cc_test(
    name = "frame_shape_test",
    srcs = select({"//arch:x86_64": ["x86_64/frame_shape_test.cc"]}),
    copts = QUICK_TO_COMPILE,
    deps = [
        ":frame_shape",
        "//third_party:gtest",
    ],
)

unit(
    name = "frame_table",
    deps = ["//runtimes:instance"],
)

unit(
    name = "reuse_log",
    deps = ["//symbolizer/unwind:frame_stepper"],
)

unit(
    name = "method_cache",
    deps = [
        ":frame_table",
        ":reuse_log",
        "//runtimes/jvm/vm:method",
    ],
)

unit(
    name = "site_cache",
    deps = [
        ":frame_shape",
        ":method_cache",
        "//runtimes/jvm/vm:code_blob",
    ],
)

unit(
    name = "java_stepper",
    deps = [":site_cache"],
)
