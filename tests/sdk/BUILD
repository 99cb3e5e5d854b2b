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
