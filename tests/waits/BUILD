load("//tools:rules.bzl", "cc_test")

[cc_test(
    name = name,
    srcs = [name + ".cc"],
    data = ["//tests/programs"],
    deps = [
        "//collector/proc:proc_dir",
        "//tests/support:sampled",
        "//tests/support:samplers",
        "//tests/support:steal_meter",
        "//tests/support:tolerance",
    ],
) for name in [
    "ptrace_test",
    "wall_test",
]]
