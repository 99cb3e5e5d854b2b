load("//tools:rules.bzl", "QUICK_TO_COMPILE")

package(default_testonly = True)

cc_binary(
    name = "churn",
    srcs = [
        "churn.c",
        "//tests/programs:common.h",
    ],
)

cc_binary(
    name = "soak",
    srcs = [
        "clients.cc",
        "clients.h",
        "soak.cc",
    ],
    copts = QUICK_TO_COMPILE,
    data = [
        ":churn",
        "//tests/bench/support:code_mill",
    ],
    deps = [
        "//tests/bench/support:daemon_run",
        "//tests/bench/support:readings",
    ],
)
