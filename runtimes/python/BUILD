load("//tools:rules.bzl", "cc_library", "unit")

package(default_visibility = [
    "//:runtimes",
    "//tests/fuzz:__pkg__",
])

cc_library(
    name = "python",
    srcs = ["python.cc"],
    deps = [":image"],
    alwayslink = True,
)

filegroup(
    name = "tick_reader",
    srcs = [
        "probe.h",
        "walk.bpf.h",
        "walk.h",
    ],
)

unit(name = "probe")

unit(
    name = "walk",
    deps = [":probe"],
)

unit(
    name = "layout",
    deps = [
        ":probe",
        "//base",
    ],
)

unit(
    name = "line_table",
    deps = ["//base"],
)

unit(
    name = "record",
    deps = [
        ":probe",
        "//base",
    ],
)

unit(
    name = "late_walk",
    deps = [
        ":walk",
        "//arch:machine",
        "//base",
    ],
)

unit(
    name = "functions",
    deps = ["//runtimes:instance"],
)

unit(
    name = "chain",
    deps = [
        ":probe",
        "//profile/store:stored_frame",
    ],
)

unit(
    name = "chain_reader",
    test_deps = ["//runtimes/python/testing:fake_python"],
    deps = [
        ":chain",
        ":functions",
        ":layout",
        ":line_table",
        ":record",
        "//runtimes:utf8",
    ],
)

unit(
    name = "interleaver",
    deps = [
        ":chain",
        "//runtimes:instance",
    ],
)

unit(
    name = "builtins",
    deps = ["//symbolizer/elf:object_file"],
)

unit(
    name = "interpreter",
    deps = [
        ":chain_reader",
        ":interleaver",
        ":late_walk",
    ],
)

unit(
    name = "image",
    deps = [
        ":builtins",
        ":interpreter",
        "//runtimes:runtime",
    ],
)
