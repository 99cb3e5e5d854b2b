load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:collector",
    "//:engine",
    "//:tests",
])

unit(name = "agent_file")

unit(
    name = "heap_events",
    deps = [
        "//collector:probe_program",
        "//collector/proc:proc_dir",
    ],
)

unit(
    name = "installer",
    deps = [
        ":heap_events",
        "//collector/heap/agent:agent_mapper",
        "//collector/heap/hold:launch_tracer",
        "//collector/heap/hooks:leftover_hooks",
        "//collector/heap/hooks:patcher",
        "//collector/heap/seccomp:filter_service",
    ],
)

unit(
    name = "attachment",
    deps = [
        "//collector/heap/events:event_reader",
        ":installer",
    ],
)

unit(
    name = "retries",
    deps = ["//base"],
)

unit(
    name = "heap_tracker",
    precompiled = False,
    deps = [
        ":attachment",
        "//collector/heap/events:event_backlog",
        ":retries",
    ],
)

unit(
    name = "refusal",
    deps = ["//base"],
)
