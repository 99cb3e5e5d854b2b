load("//tools:rules.bzl", "cc_library", "cc_test")

package(default_visibility = [
    "//:daemon",
    "//:symbolizer",
    "//:tests",
])

# Every source file here but runtime.cc is one runtime, which the linker adds to the list.
cc_library(
    name = "runtimes",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = ["runtime.h"],
    deps = [
        "//symbolizer/dart:names",
        "//symbolizer/dart:snapshot",
        "//symbolizer/elf:object_file",
        "//symbolizer/jit:code_timeline",
    ],
    alwayslink = True,
)

[cc_test(
    name = test[:-len(".cc")],
    srcs = [test],
    deps = [
        ":runtimes",
        "//third_party:gtest",
    ],
) for test in glob(["*_test.cc"])]
