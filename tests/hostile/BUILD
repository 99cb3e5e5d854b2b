load("//tools:rules.bzl", "cc_test")

package(default_testonly = True)

PROGRAMS = [
    "contents",
    "stalls",
    "storms",
]

[genrule(
    name = "build_" + name,
    srcs = [
        name + ".c",
        "hostile.h",
        "//agent/sdk:profd.h",
        "//tests/programs:common.h",
    ],
    outs = [name],
    cmd = "gcc -O2 -g -Wall -Wextra -Werror -I. -fno-optimize-sibling-calls -pthread -o $@ $(location %s.c)" % name,
    executable = True,
) for name in PROGRAMS]

cc_test(
    name = "hostile_test",
    srcs = ["hostile_test.cc"],
    data = PROGRAMS + ["//tests/programs"],
    # Its storms fill the rings of every daemon on the host.
    tags = ["exclusive"],
    deps = [
        "//base",
        "//tests/support:harness",
        "//tests/support:sampled",
    ],
)
