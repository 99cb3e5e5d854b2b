load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:engine",
    "//:tests",
])

unit(
    name = "target",
    deps = [
        ":identity",
        ":thread_table",
        "//engine/accounting:cpu_audit",
        "//engine/tracking/code:catch_up",
        "//engine/tracking/mappings:mapping_tracker",
        "//engine/tracking/runtime:runtime_link",
        "//engine/tracking/runtime:sdk_link",
    ],
)

unit(
    name = "target_table",
    deps = [
        ":exit_watch",
        ":repairs",
        ":target_observer",
        "//engine/record:recorder",
    ],
)

unit(
    name = "identity",
    deps = [
        "//collector:host",
        "//engine:process_group",
    ],
)

unit(
    name = "exit_watch",
    precompiled = False,
    deps = [":target"],
)

unit(
    name = "repairs",
    deps = [":target"],
)

unit(
    name = "process_tree",
    deps = [
        ":target_table",
        "//engine:caller",
    ],
)

unit(
    name = "target_facts",
    deps = [
        "//engine:process_group",
        "//proto:profile",
    ],
)

unit(
    name = "target_observer",
    deps = [":target"],
)

unit(
    name = "target_services",
    deps = [
        "//engine/quota",
        "//engine/tracking/code:map_poller",
        "//engine/tracking/mappings:exit_alarm",
        "//engine/tracking/mappings:mapping_loader",
    ],
)

unit(
    name = "thread_table",
    deps = [
        ":target_facts",
        "//runtimes:instance",
    ],
)
