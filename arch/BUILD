# What depends on the processor. The headers here are the same for every architecture, and each
# architecture implements them in a folder of its own. Only code in another such folder includes a
# header of that folder.

load("//tools:rules.bzl", "QUICK_TO_COMPILE", "unit")

package(default_visibility = ["//visibility:public"])

config_setting(
    name = "x86_64",
    values = {"cpu": "k8"},
)

cc_library(
    name = "registers",
    hdrs = ["registers.h"] + select({":x86_64": ["x86_64/registers.h"]}),
)

cc_library(
    name = "machine",
    hdrs = ["machine.h"] + select({":x86_64": ["x86_64/machine.h"]}),
    deps = [":registers"],
)

genrule(
    name = "system_call_list",
    outs = ["system_call_list.inc"],
    cmd = "echo '#include <asm/unistd.h>' | gcc -E -dM -x c - | " +
          "sed -nE 's/^#define __NR_([a-z0-9_]+) ([0-9]+)$$/{\\2, \"\\1\"},/p' | sort > $@",
)

cc_library(
    name = "system_calls",
    srcs = [
        "system_call_list.inc",
        "system_calls.cc",
    ],
    hdrs = ["system_calls.h"],
)

cc_library(
    name = "instruction",
    hdrs = select({":x86_64": ["x86_64/instruction.h"]}),
    deps = [
        "//base",
        "//third_party:zydis",
    ],
)

cc_library(
    name = "assembler",
    srcs = select({":x86_64": ["x86_64/assembler.cc"]}),
    hdrs = select({":x86_64": ["x86_64/assembler.h"]}),
    deps = [
        ":instruction",
        ":machine",
    ],
)

cc_library(
    name = "function_bounds",
    srcs = select({":x86_64": ["x86_64/function_bounds.cc"]}),
    hdrs = ["function_bounds.h"],
    deps = [":instruction"],
)

cc_library(
    name = "linkage_stubs",
    srcs = select({":x86_64": ["x86_64/linkage_stubs.cc"]}),
    hdrs = ["linkage_stubs.h"],
    deps = [":instruction"],
)

unit(
    name = "unwind_rule",
    deps = [":registers"],
)

cc_library(
    name = "frame_code",
    srcs = select({":x86_64": ["x86_64/frame_code.cc"]}),
    hdrs = ["frame_code.h"],
    deps = ["//base"],
)

cc_library(
    name = "frame_scan",
    srcs = select({
        ":x86_64": [
            "x86_64/cached_decoder.cc",
            "x86_64/cached_decoder.h",
            "x86_64/frame_depth.cc",
            "x86_64/frame_scan.cc",
            "x86_64/library_code.cc",
            "x86_64/value_tracker.h",
        ],
    }),
    hdrs = ["frame_scan.h"],
    deps = [
        ":function_bounds",
        ":unwind_rule",
    ],
)

cc_test(
    name = "frame_scan_test",
    srcs = select({
        ":x86_64": [
            "x86_64/frame_depth_test.cc",
            "x86_64/frame_scan_test.cc",
        ],
    }),
    copts = QUICK_TO_COMPILE,
    deps = [
        ":frame_scan",
        "//third_party:gtest",
    ],
)
