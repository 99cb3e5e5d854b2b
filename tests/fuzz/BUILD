load("//tools:rules.bzl", "cc_library", "cc_test")

package(default_testonly = True)

# By name: the parts in files of their own, and the dependencies.
FUZZERS = {
    "config": ([], ["//daemon/settings:config_file"]),
    "elf": (
        [
            "dart",
            "names",
        ],
        [
            ":fixtures",
            "//runtimes",
            "//symbolizer/elf:elf_writer",
            "//tests/support:scratch",
        ],
    ),
    "jitdump": ([], [
        "//symbolizer/jit/jitdump",
        "//symbolizer/jit/jitdump:jitdump_writer",
        "//symbolizer/unwind/cfi",
    ]),
    "maps": (["perf_map"], [
        "//collector/proc:cgroup",
        "//collector/proc:owner",
        "//collector/threads:thread_files",
        "//symbolizer/jit:perf_map",
        "//tests/support:scratch",
    ]),
    "perf_records": ([], ["//collector/perf/ring"]),
    "python": ([], [
        "//runtimes/python:interleaver",
        "//runtimes/python:line_table",
        "//runtimes/python/testing:fake_python",
    ]),
    "rings": (
        [
            "heap",
            "sdk",
        ],
        [
            "//collector/heap:attachment",
            "//collector/tags:allocation_reader",
            "//collector/tags:code_reader",
            "//collector/tags:tag_reader",
            "//symbolizer/elf:elf_writer",
        ],
    ),
    "saved": ([], [
        "//export/formats:format",
        "//profile/view",
        "//profile/testing:profile_maker",
    ]),
    "unwind": (["jvm"], [
        "//runtimes/jvm:hotspot",
        "//runtimes/jvm/testing:scripted_vm",
        "//runtimes/jvm/vm:thread_list",
        "//symbolizer/elf:elf_writer",
        "//symbolizer/unwind:unwinder",
    ]),
}

cc_library(
    name = "fixtures",
    data = ["//symbolizer/elf/testdata"],
)

cc_library(
    name = "fuzzer",
    hdrs = [
        "fuzzer.h",
        "parts.h",
    ],
    deps = ["//base"],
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

cc_library(
    name = "libfuzzer_entry",
    srcs = ["libfuzzer_entry.cc"],
    tags = ["manual"],
    deps = [":fuzzer"],
    alwayslink = True,
)

[(
    cc_library(
        name = name,
        srcs = [name + "_fuzzer.cc"] + [part + "_part.cc" for part in parts],
        precompiled = name != "rings",
        deps = deps + [":fuzzer"],
        alwayslink = True,
    ),
    cc_test(
        name = name + "_test",
        deps = [
            ":" + name,
            ":mutations",
        ],
    ),
    # Only tools/fuzz can link these.
    cc_binary(
        name = name + "_fuzzer",
        linkopts = ["-fsanitize=fuzzer"],
        tags = ["manual"],
        deps = [
            ":" + name,
            ":libfuzzer_entry",
        ],
    ),
) for name, (parts, deps) in FUZZERS.items()]
