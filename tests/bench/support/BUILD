load("//tools:rules.bzl", "QUICK_TO_COMPILE", "unit")

package(
    default_testonly = True,
    default_visibility = ["//:tests"],
)

unit(
    name = "daemon_run",
    copts = QUICK_TO_COMPILE,
    data = [
        "//cli:profctl",
        "//daemon:profd",
    ],
    deps = [
        "//proto:service",
        "//tests/support:scratch",
        "//tests/support:subprocess",
    ],
)

unit(name = "exit_status")

unit(name = "readings")

cc_binary(
    name = "code_mill",
    srcs = ["code_mill.cc"],
    deps = ["//symbolizer/jit/jitdump:jitdump_writer"],
)
