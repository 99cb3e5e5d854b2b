load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:engine",
    "//:tests",
])

unit(
    name = "exit_alarm",
    deps = ["//base:base"],
)

unit(
    name = "held_files",
    deps = [
        ":exit_alarm",
        "//collector/proc:proc_dir",
        "//symbolizer:module_cache",
    ],
)

unit(
    name = "mapping_loader",
    deps = [
        "//collector:host",
        "//collector/heap:agent_file",
        "//collector/files:vdso",
        "//runtimes:runtime",
        "//symbolizer:module_cache",
    ],
)

unit(
    name = "mapping_tracker",
    deps = [
        ":held_files",
        "//collector/perf:refusal",
        "//collector/tags:discovery",
        "//engine/quota:charge_scope",
        "//engine/tracking:target_facts",
        "//engine/tracking:target_services",
    ],
)
