load("//tools:rules.bzl", "cc_library", "cc_test")

package(
    default_testonly = True,
    default_visibility = ["//:tests"],
)

cc_library(
    name = "runtime_test",
    srcs = ["runtime_test.cc"],
    hdrs = ["runtime_test.h"],
    deps = ["//tests/support:harness"],
)

cc_library(
    name = "dart_program",
    srcs = ["dart_program.cc"],
    hdrs = ["dart_program.h"],
    data = ["programs/work.dart"],
    deps = [
        "//tests/support:scratch",
        "//tests/support:subprocess",
    ],
)

cc_binary(
    name = "dumper",
    srcs = ["programs/dumper.cc"],
    copts = ["-fomit-frame-pointer"],
    linkopts = ["-pthread"],
    deps = ["//symbolizer/jit/jitdump:jitdump_writer"],
)

cc_binary(
    name = "jits",
    srcs = ["programs/jits.cc"],
    deps = [
        "//agent/sdk",
        "//symbolizer/jit/jitdump:jitdump_writer",
    ],
)

genrule(
    name = "compile_java",
    srcs = ["programs/Chain.java"],
    outs = ["Chain.class"],
    cmd = "javac -Xlint:all -Werror -d $(@D) $<",
)

# For the oldest JDK that the tests run.
genrule(
    name = "compile_workloads",
    srcs = glob(["programs/java/*.java"]),
    outs = ["workloads.jar"],
    cmd = "javac --release 8 -Xlint:all -Werror -d $(@D)/workloads $(SRCS) && " +
          "jar cf $@ -C $(@D)/workloads . && rm -r $(@D)/workloads",
)

[cc_test(
    name = name + "_test",
    srcs = [name + "_test.cc"],
    data = data,
    deps = [":runtime_test"] + deps,
) for name, data, deps in [
    (
        "dart",
        [],
        [
            ":dart_program",
            "//engine/query/naming:stack_inference",
            "//runtimes",
        ],
    ),
    ("jitdump", [":dumper", ":jits"], []),
    ("jvm", ["workloads.jar"], ["//tests/support:tolerance"]),
    (
        "node",
        glob(["programs/*.js"]),
        ["//collector/proc:proc_dir"],
    ),
    ("python", glob(["programs/*.py"]), []),
]]

# Programs of each kind, for the test of the installed service.
filegroup(
    name = "programs",
    srcs = [
        "Chain.class",
        "programs/chain.js",
        "programs/work.dart",
        ":jits",
        "//examples/vm",
        "//examples/vm:shop.vm",
    ],
)
