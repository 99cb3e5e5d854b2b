# Turning the agent's records and the kernel's stack copies into events.

load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:collector"])

unit(
    name = "event_reader",
    deps = [
        "//collector/heap/agent:agent_memory",
        ":churn_detector",
        "//collector/heap:heap_events",
        ":stack_copies",
    ],
)

unit(
    name = "event_backlog",
    deps = ["//collector/heap:heap_events"],
)

unit(
    name = "churn_detector",
    deps = [
        "//agent/heap:layout",
        "//base:base",
    ],
)

unit(
    name = "stack_copies",
    deps = [
        "//agent/heap:image",
        "//agent/heap:layout",
        "//collector/perf/ring:cpu_rings",
        "//collector/proc:proc_dir",
    ],
)
