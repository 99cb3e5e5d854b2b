load("//tools:rules.bzl", "cc_test")

cc_test(
    name = "windows_test",
    srcs = ["windows_test.cc"],
    data = [
        "//examples/vm",
        "//examples/vm:shop.vm",
        "//tests/heap:target",
        "//tests/programs:waits",
    ],
    deps = [
        "//tests/runtimes:dart_program",
        "//tests/runtimes:runtime_test",
    ],
)
