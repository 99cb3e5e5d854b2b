load("//tests/programs:programs.bzl", "program")
load("//tools:rules.bzl", "cc_test")

package(default_testonly = True)

PROGRAMS = [
    "periodic",
    "prefork",
]

[program(name, name + ".c") for name in PROGRAMS]

[cc_test(
    name = name,
    srcs = [name + ".cc"],
    data = PROGRAMS + ["//tests/programs"],
    deps = [
        "//collector/proc:proc_dir",
        "//tests/support:sampled",
        "//tests/support:samplers",
        "//tests/support:tolerance",
        "//third_party:bpf",
    ],
) for name in [
    "account_test",
    "clock_test",
    "process_tree_test",
]]
