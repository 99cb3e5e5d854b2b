load("//tools:rules.bzl", "cc_library", "cc_test", "unit")

package(default_visibility = ["//visibility:private"])

cc_library(
    name = "frame",
    hdrs = [
        "frame.h",
        "rule.h",
        "step_cache.h",
    ],
    deps = ["//base"],
)

unit(
    name = "expression",
    deps = [
        ":frame",
        "//symbolizer/elf:parsing",
    ],
)

unit(
    name = "general_rule",
    deps = [":expression"],
)

unit(
    name = "frame_program",
    deps = ["//symbolizer/elf/frames:frame_entry"],
)

unit(
    name = "cfi",
    test_deps = ["//third_party:dw"],
    visibility = ["//:tests"],
    deps = [
        ":frame_program",
        ":general_rule",
        "//symbolizer/elf/frames:frame_table",
    ],
)

cc_library(
    name = "instructions",
    srcs = [
        "x86_64/decoder.cc",
        "x86_64/decoder.h",
        "x86_64/frame_depth.cc",
        "x86_64/instructions.cc",
        "x86_64/library_code.cc",
        "x86_64/value_tracker.h",
    ],
    hdrs = ["instructions.h"],
    deps = [
        ":general_rule",
        "//symbolizer/elf:function_bounds",
        "//third_party:zydis",
    ],
)

unit(
    name = "go_rules",
    deps = [
        ":frame",
        "//symbolizer/go:go_functions",
    ],
)

unit(
    name = "stack_continuer",
    visibility = ["//:daemon"],
    deps = ["//base"],
)

unit(
    name = "unwind_table",
    visibility = ["//:symbolizer"],
    deps = [
        ":cfi",
        ":go_rules",
        ":instructions",
    ],
)

unit(
    name = "generated_rules",
    deps = [
        ":cfi",
        ":instructions",
        "//symbolizer/jit:code_timeline",
    ],
)

unit(
    name = "unwinder",
    visibility = [
        "//:daemon",
        "//:symbolizer",
        "//:tests",
    ],
    deps = [
        ":generated_rules",
        ":unwind_table",
    ],
)

cc_test(
    name = "instructions_test",
    srcs = [
        "x86_64/frame_depth_test.cc",
        "x86_64/instructions_test.cc",
    ],
    deps = [
        ":instructions",
        "//third_party:gtest",
    ],
)
