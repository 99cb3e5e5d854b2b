load("//tools:rules.bzl", "cc_test")

[cc_test(
    name = name,
    srcs = [name + ".cc"],
    data = [
        "//tests/programs",
        "//tests/programs:go_programs",
    ],
    deps = [
        "//collector/proc:proc_dir",
        "//tests/support:samplers",
        "//tests/support:tolerance",
    ],
) for name in [
    "command_test",
    "whole_stacks_test",
]]
