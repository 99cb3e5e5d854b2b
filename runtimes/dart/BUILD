load("//tools:rules.bzl", "cc_library", "unit")

package(default_visibility = ["//:runtimes"])

cc_library(
    name = "dart",
    srcs = ["dart.cc"],
    deps = [":images"],
    alwayslink = True,
)

filegroup(
    name = "tick_reader",
    srcs = [
        "thread_words.bpf.h",
        "thread_words.h",
    ],
)

unit(name = "thread_words")

unit(
    name = "user_tag",
    deps = [
        ":thread_words",
        "//runtimes:utf8",
    ],
)

unit(
    name = "tag_reader",
    deps = [
        ":user_tag",
        "//runtimes:instance",
        "//runtimes/dart/image:names",
        "//runtimes/dart/image:vm",
    ],
)

unit(
    name = "object_sampler",
    deps = [
        "//collector/perf:breakpoint_bursts",
        "//collector/tags:tag_names",
        "//runtimes:instance",
        "//runtimes/dart/image:allocation",
        "//runtimes/dart/image:names",
        "//runtimes/dart/image:snapshot",
        "//runtimes/dart/image:symbol_list",
    ],
)

unit(
    name = "images",
    deps = [
        ":object_sampler",
        ":tag_reader",
        "//runtimes:runtime",
    ],
)
