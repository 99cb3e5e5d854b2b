load("//tools:rules.bzl", "cc_test")

# The assembled engine, on a scripted host.
cc_test(
    name = "engine_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//engine/testing:toy_runtime",
        "//engine/testing:world",
        "//third_party:gtest",
    ],
)
