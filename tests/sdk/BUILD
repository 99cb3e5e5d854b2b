load("//tools:rules.bzl", "cc_library", "cc_test")

package(default_testonly = True)

STRICT_C99 = [
    "-std=c99",
    "-pedantic",
    "-Wconversion",
]

[cc_binary(
    name = name + ".so",
    srcs = [
        "plugin.c",
        "plugin_second_file.c",
    ],
    copts = STRICT_C99,
    linkopts = ["-fuse-ld=" + linker],
    linkshared = True,
    deps = ["//agent/sdk"],
) for name, linker in {
    "first": "mold",
    "second": "lld",
}.items()]

cc_library(
    name = "plugin",
    hdrs = ["plugin.h"],
    data = [
        ":first.so",
        ":second.so",
    ],
)

cc_test(
    name = "header_test",
    srcs = ["header_test.cc"],
    deps = [
        ":plugin",
        "//collector/tags:allocation_reader",
        "//collector/tags:code_reader",
        "//collector/tags:sdk_testing",
    ],
)

cc_test(
    name = "libraries_test",
    srcs = [
        "disabled.c",
        "libraries_test.cc",
    ],
    deps = [
        ":plugin",
        "//agent/sdk",
        "//collector/tags:self_watching",
    ],
)

[cc_binary(
    name = name,
    srcs = ["tagger.c"],
    defines = defines,
    linkopts = ["-Wl,--wrap=mmap"],
    deps = ["//agent/sdk"],
) for name, defines in {
    "tagger": [],
    "tagger_with_few_logs": ["PROFD_MAX_LOGS=64"],
}.items()]

cc_test(
    name = "tags_test",
    srcs = ["tags_test.cc"],
    data = [
        ":tagger",
        ":tagger_with_few_logs",
    ],
    deps = ["//tests/support:harness"],
)

cc_library(
    name = "vm_truth",
    srcs = ["vm_truth.cc"],
    hdrs = ["vm_truth.h"],
)

[cc_test(
    name = name,
    srcs = [name + ".cc"],
    data = [
        "steady.vm",
        "//examples/vm",
        "//examples/vm:shop.vm",
    ],
    deps = [
        ":vm_truth",
        "//collector/tags:layout",
        "//tests/support:harness",
    ],
) for name in [
    "allocations_test",
    "vm_test",
]]
