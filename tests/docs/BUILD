load("//tests/programs:programs.bzl", "program")
load("//tools:rules.bzl", "cc_test")

package(default_testonly = True)

program(
    "server",
    "server.c",
    "-g",
    headers = ["//agent/sdk:profd.h"],
)

cc_test(
    name = "docs_test",
    srcs = [
        "docs_test.cc",
        "page.cc",
        "page.h",
    ],
    data = [
        "prelude.sh",
        "server",
        "//:manual",
        "//examples/vm",
    ],
    # It reads the whole source tree, so an earlier result says nothing.
    tags = ["external"],
    deps = [
        "//tests/support:harness",
        "//third_party:re2",
    ],
)
