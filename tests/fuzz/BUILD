load("//tools:rules.bzl", "cc_library", "cc_test")

package(default_testonly = True)

FUZZERS = {
    "config": ["//daemon/settings:config_file"],
    "dart": [
        "//collector/dart:user_tag",
        "//symbolizer/dart:machine_code",
        "//symbolizer/dart:symbol_list",
    ],
    "jitdump": [
        "//symbolizer/jit:jitdump",
        "//symbolizer/jit:jitdump_writer",
        "//symbolizer/unwind:cfi",
    ],
    "names": [
        "//symbolizer/dart:names",
        "//symbolizer/runtimes",
    ],
    "perf_map": ["//symbolizer/jit:perf_map"],
    "saved": [
        "//export",
        "//profile:view",
        "//profile/testing:profile_maker",
    ],
}

cc_library(
    name = "fuzzer",
    hdrs = ["fuzzer.h"],
)

cc_library(
    name = "mutations",
    srcs = ["mutations_test.cc"],
    deps = [
        ":fuzzer",
        "//third_party:gtest",
    ],
    alwayslink = True,
)

[(
    cc_test(
        name = name + "_test",
        srcs = [name + "_fuzzer.cc"],
        deps = deps + [
            ":fuzzer",
            ":mutations",
        ],
    ),
    # Only tools/fuzz can link these.
    cc_binary(
        name = name + "_fuzzer",
        srcs = [
            name + "_fuzzer.cc",
            "libfuzzer_entry.cc",
        ],
        linkopts = ["-fsanitize=fuzzer"],
        tags = ["manual"],
        deps = deps + [":fuzzer"],
    ),
) for name, deps in FUZZERS.items()]
