load("//tools:rules.bzl", "cc_library", "cc_test")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "base",
    srcs = glob(
        ["**/*.cc"],
        exclude = ["**/*_test.cc"],
    ),
    hdrs = glob(["**/*.h"]),
    deps = [
        "//arch:registers",
        "//third_party:absl",
    ],
)

cc_test(
    name = "base_test",
    srcs = glob(["**/*_test.cc"]),
    deps = [
        ":base",
        "//tests/support:dead_mount",
        "//tests/support:privilege",
        "//tests/support:scratch",
        "//third_party:gtest",
    ],
)
