# profd's side of the agent's memory: making it, mapping it and reading its ring.

load("//tools:rules.bzl", "cc_test", "unit")

package(default_visibility = ["//:collector"])

cc_test(
    name = "shared_parts_test",
    srcs = ["shared_parts_test.cc"],
    deps = [
        ":ring_reader",
        "//agent/heap:layout",
        "//third_party:gtest",
    ],
)

unit(
    name = "agent_mapper",
    deps = [
        ":agent_memory",
        "//collector/heap/hold:borrowed_thread",
        "//collector/heap/program:process_limits",
        "//collector/proc:namespaces",
    ],
)

unit(
    name = "agent_memory",
    deps = [
        "//collector/heap/hooks:hook_plan",
        ":ring_reader",
    ],
)

unit(
    name = "ring_reader",
    deps = [
        "//agent/heap:ring",
        "//base:base",
    ],
)
