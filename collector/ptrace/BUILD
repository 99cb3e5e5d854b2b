load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:collector"])

cc_library(
    name = "stopped_thread",
    srcs = select({"//arch:x86_64": ["x86_64/stopped_thread.cc"]}),
    hdrs = ["stopped_thread.h"],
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
        ":event_queue",
        "//collector/threads:pace",
        "//collector/threads:thread_files",
    ],
)

unit(
    name = "polled_process",
    deps = [
        ":process_changes",
        ":tracer",
        "//collector:sampler",
        "//collector/proc:cpu_clock",
    ],
)

unit(
    name = "ptrace_sampler",
    deps = [
        ":polled_process",
        "//collector/threads:trace_refusal",
    ],
)
