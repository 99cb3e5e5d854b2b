load("//tools:rules.bzl", "cc_test")

cc_test(
    name = "debug_info_test",
    srcs = ["debug_info_test.cc"],
    deps = [
        "//symbolizer/elf:testing",
        "//symbolizer/elf/debug_files:loopback_server",
        "//tests/support:harness",
    ],
)
