load("//tools:rules.bzl", "QUICK_TO_COMPILE", "unit")

package(default_visibility = ["//:daemon"])

cc_binary(
    name = "profd",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        "//third_party:archives",  # First, so that it overrules the shared libraries.
        ":run",
    ],
)

unit(
    name = "run",
    deps = [
        ":daemon",
        ":handover",
        ":one_shot",
        "//collector/heap:seccomp",
    ],
)

unit(
    name = "one_shot",
    deps = [
        ":final_profile",
        ":prepare_process",
        ":running_daemon",
        "//daemon/service:discovery",
        "//daemon/settings:own_profile",
    ],
)

unit(
    name = "handover",
    deps = [
        ":log",
        ":options",
        ":running_daemon",
        ":status_report",
    ],
)

unit(
    name = "running_daemon",
    copts = QUICK_TO_COMPILE,
    deps = [
        "//profile:validate",
        "//proto:service_grpc",
    ],
)

unit(
    name = "prepare_process",
    deps = ["//base"],
)

unit(
    name = "daemon",
    deps = [
        ":command",
        ":final_profile",
        ":listener",
        ":on_demand_rpc",
        ":prepare_process",
        "//daemon/access:peer",
        "//daemon/http:http_server",
        "//daemon/service:discovery",
        "//daemon/service:profile_dir",
        "//daemon/service:systemd",
        "//daemon/settings:load_options",
    ],
)

unit(
    name = "on_demand_rpc",
    deps = [
        ":rpc",
        ":trim_heap",
        "//symbolizer/elf:names_pool",
    ],
)

unit(
    name = "log",
    deps = ["//base"],
)

unit(
    name = "options",
    deps = [
        "//collector:sampler",
        "//collector/heap:heap_events",
    ],
)

unit(
    name = "command",
    deps = ["//base"],
)

unit(
    name = "listener",
    deps = ["//base"],
)

unit(
    name = "write_watchdog",
    deps = ["//base"],
)

unit(
    name = "rpc",
    deps = [
        ":rpc_service",
        "//daemon/access:handed_connections",
        "//daemon/settings:address",
        "//third_party:grpc_reflection",
    ],
)

unit(
    name = "rpc_service",
    deps = [
        ":log",
        ":profiler",
        ":trim_heap",
        ":write_watchdog",
        "//profile:chunks",
        "//proto:service_grpc",
    ],
)

unit(
    name = "final_profile",
    deps = [
        ":log",
        "//export",
        "//export:digest",
        "//export:terminal",
        "//proto:service",
    ],
)

unit(
    name = "profiler",
    deps = [
        ":build_profile",
        ":fetch_window",
        ":heap_control",
        ":status_report",
        ":thread_stacks",
        "//daemon/access:build_queue",
        "//daemon/access:request_limits",
    ],
)

unit(
    name = "thread_watch",
    deps = [
        "//daemon/access:scope",
        "//daemon/targets:thread_census",
        "//daemon/targets:wait_watcher",
    ],
)

unit(
    name = "thread_stacks",
    deps = [
        ":build_profile",
        ":ingest_thread",
    ],
)

unit(
    name = "status_report",
    deps = [
        ":allocation_report",
        ":catch_up",
    ],
)

unit(
    name = "catch_up",
    deps = ["//daemon/targets:target"],
)

unit(
    name = "coverage",
    deps = ["//daemon/targets:recorder"],
)

unit(
    name = "fetch_window",
    deps = [":ingest_thread"],
)

unit(
    name = "heap_control",
    deps = [
        ":ingest_thread",
        "//daemon/access:caller",
    ],
)

unit(
    name = "allocation_report",
    deps = [
        ":advice",
        "//proto:service",
    ],
)

unit(
    name = "ingest_thread",
    deps = [":ingest"],
)

unit(
    name = "ingest",
    deps = [
        ":capturer",
        ":choose_sampler",
        ":load_control",
        ":process_tree",
        "//collector/proc:cpus",
    ],
)

unit(
    name = "process_tree",
    deps = ["//daemon/targets:target_table"],
)

unit(
    name = "unsampled_time",
    deps = [
        ":capture",
        "//daemon/account:cpu_audit",
    ],
)

unit(
    name = "capturer",
    deps = [
        ":account",
        ":advice",
        ":capture",
        ":coverage",
        ":options",
        ":thread_watch",
        ":unsampled_time",
        "//profile:weight",
        "//proto:service",
    ],
)

unit(
    name = "choose_sampler",
    deps = [
        ":options",
        "//collector/kernel:kernel_symbols",
        "//collector/perf:per_cpu_sampler",
        "//collector/perf:per_thread_sampler",
        "//collector/ptrace:ptrace_sampler",
    ],
)

unit(
    name = "capture",
    deps = [
        "//daemon/targets:tracked_heap",
        "//proto:profile",
    ],
)

unit(
    name = "build_profile",
    deps = [
        ":allocation_report",
        ":catch_up",
        ":resolver",
        ":stripped_files",
        "//profile:view",
    ],
)

unit(
    name = "stripped_files",
    deps = [
        "//base",
        "//profile:weight",
    ],
)

unit(
    name = "stack_inference",
    visibility = [
        "//:daemon",
        "//:tests",
    ],
    deps = [
        "//profile/store:assemble",
        "//symbolizer/runtimes",
    ],
)

unit(
    name = "series_patience",
    deps = ["//daemon/targets:target"],
)

unit(
    name = "resolver",
    deps = [
        ":series_patience",
        ":stack_inference",
        "//collector/kernel:kernel_symbols",
        "//collector/proc:process_memory",
        "//daemon/targets:recorder",
        "//profile/store:assemble",
        "//symbolizer:meaning",
    ],
)

unit(
    name = "advice",
    deps = [
        ":capture",
        "//profile:weight",
    ],
)

unit(
    name = "trim_heap",
    # A fetch makes and frees a million small objects, at half the cost with this allocator.
    deps = ["//third_party:tcmalloc"],
)

unit(
    name = "account",
    deps = [
        "//collector:sampler",
        "//daemon/targets:share",
        "//profile/store:loss_log",
    ],
)

unit(
    name = "load_control",
    deps = ["//base"],
)
