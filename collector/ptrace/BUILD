load("//tools:rules.bzl", "cc_library", "unit")

package(default_visibility = ["//visibility:private"])

cc_library(
    name = "stopped_thread",
    srcs = ["x86_64/stopped_thread.cc"],
    hdrs = ["x86_64/stopped_thread.h"],
    visibility = ["//:collector"],
    deps = ["//collector/threads:thread_files"],
)

unit(
    name = "tracer",
    deps = [
        ":stopped_thread",
        "//collector/proc:process_memory",
    ],
)

unit(
    name = "event_queue",
    deps = ["//collector:events"],
)

unit(
    name = "process_changes",
    deps = [
        "//collector:events",
        "//collector/threads:pace",
        "//collector/threads:thread_files",
    ],
)

unit(
    name = "polled_process",
    deps = [
        ":event_queue",
        ":process_changes",
        ":tracer",
        "//collector:sampler",
        "//collector/proc:cpu_clock",
    ],
)

unit(
    name = "ptrace_sampler",
    visibility = ["//:daemon"],
    deps = [
        ":polled_process",
        "//collector/threads:trace_refusal",
    ],
)
