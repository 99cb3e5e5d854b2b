load("//tools:rules.bzl", "cc_library", "cc_test", "unit")

package(default_visibility = [
    "//:daemon",
    "//:engine",
    "//:runtimes",
    "//:tests",
])

# A program that links this knows these runtimes.
cc_library(
    name = "runtimes",
    deps = [
        "//runtimes/dart",
        "//runtimes/go",
        "//runtimes/jvm",
        "//runtimes/node",
        "//runtimes/python",
    ],
)

filegroup(
    name = "tick_readers",
    srcs = [
        "tick_readers.bpf.h",
        "//runtimes/dart:tick_reader",
        "//runtimes/python:tick_reader",
    ],
    visibility = ["//collector/perf/per_cpu:__pkg__"],
)

cc_test(
    name = "names_test",
    srcs = ["names_test.cc"],
    deps = [
        ":runtimes",
        "//third_party:gtest",
    ],
)

unit(
    name = "library_exports",
    deps = [
        "//collector/proc:process_access",
        "//collector/files:mapped_file",
        "//symbolizer/elf:object_file",
    ],
)

unit(name = "examples")

unit(
    name = "instance",
    deps = [
        "//collector:sampler",
        "//collector/proc:process_access",
        "//collector/proc:process_memory",
        "//profile/store:segment",
        "//symbolizer:address_space",
    ],
)

unit(
    name = "runtime",
    deps = [
        ":instance",
        "//symbolizer:frame_namer",
    ],
)

unit(name = "utf8")
