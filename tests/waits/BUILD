load("//tools:rules.bzl", "cc_test")

[cc_test(
    name = name,
    srcs = [name + ".cc"],
    data = ["//tests/programs"],
    deps = [
        "//collector/proc:proc_dir",
        "//tests/support:samplers",
    ],
) for name in [
    "ptrace_test",
    "wall_test",
]]
