load("//tools:rules.bzl", "QUICK_TO_COMPILE")

package(default_testonly = True)

cc_binary(
    name = "crowd",
    srcs = [
        "crowd.c",
        "//tests/programs:common.h",
    ],
    linkopts = ["-pthread"],
)

cc_binary(
    name = "scale_bench",
    srcs = ["scale_bench.cc"],
    copts = QUICK_TO_COMPILE,
    data = [
        ":crowd",
        "//tests/bench/support:code_mill",
    ],
    deps = [
        "//tests/bench/support:daemon_run",
        "//tests/bench/support:exit_status",
        "//tests/bench/support:readings",
    ],
)
