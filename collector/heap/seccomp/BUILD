# Whether a process's seccomp filters allow the calls that start the agent.

load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:collector"])

unit(
    name = "filter_service",
    deps = [":seccomp_check"],
)

unit(
    name = "seccomp_check",
    deps = [
        ":seccomp_filter",
        "//collector/heap/hold:held_threads",
    ],
)

unit(
    name = "seccomp_filter",
    deps = [
        "//arch:machine",
        "//base",
        "//collector/heap/hold:system_call",
    ],
)
