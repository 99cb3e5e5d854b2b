load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:daemon"])

unit(
    name = "process_access",
    deps = ["//collector/proc:proc_dir"],
)

unit(name = "code_file_report")

unit(
    name = "library_exports",
    deps = [
        ":process_access",
        "//collector/proc:mapped_file",
        "//symbolizer/elf:object_file",
    ],
)

unit(
    name = "perf_map_source",
    deps = [
        ":code_file_report",
        ":process_access",
        "//collector/proc:perf_map_file",
        "//symbolizer/jit:perf_map",
    ],
)

unit(
    name = "jitdump_source",
    deps = [
        ":code_file_report",
        ":library_exports",
        "//collector/proc:jitdump_file",
        "//collector/proc:stdio_buffer",
        "//symbolizer/jit:jitdump",
    ],
)

unit(
    name = "jvm_map_schedule",
    deps = [
        ":library_exports",
        ":perf_map_source",
        "//collector/jvm:attach",
        "//collector/proc:process_memory",
    ],
)

unit(
    name = "code_follower",
    deps = [
        ":jitdump_source",
        ":jvm_map_schedule",
    ],
)

unit(
    name = "map_poller",
    test_deps = [
        "//tests/support:scratch",
        "//tests/support:subprocess",
    ],
    deps = [
        ":code_follower",
        "//collector/threads:wake_clock",
    ],
)

unit(
    name = "runtime_link",
    deps = [
        ":map_poller",
        "//symbolizer:address_space",
    ],
)

unit(
    name = "mapping_loader",
    visibility = [
        "//:daemon",
        "//:tests",
    ],
    deps = [
        ":process_access",
        "//collector/heap:agent_file",
        "//collector/proc:mapped_file",
        "//collector/proc:vdso",
        "//symbolizer:address_space",
        "//symbolizer:module_cache",
    ],
)

unit(
    name = "sdk_follower",
    deps = [
        "//collector/proc:namespaces",
        "//collector/tags:allocation_reader",
        "//collector/tags:code_reader",
        "//collector/tags:discovery",
        "//collector/tags:tag_reader",
        "//profile/store:segment",
        "//symbolizer/jit:code_timeline",
    ],
)

unit(
    name = "sdk_link",
    deps = [":sdk_follower"],
)

unit(
    name = "dart_link",
    deps = [
        "//collector:sampler",
        "//collector/dart:user_tag",
        "//collector/tags:tag_names",
        "//profile/store:segment",
        "//symbolizer:address_space",
    ],
)

unit(
    name = "share",
    deps = ["//base"],
)

unit(
    name = "turn",
    deps = [":share"],
)

unit(
    name = "exit_alarm",
    deps = ["//base"],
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
    name = "target",
    deps = [
        ":held_files",
        ":identity",
        ":dart_link",
        ":mapping_loader",
        ":runtime_link",
        ":sdk_link",
        ":turn",
        "//collector:events",
        "//collector/perf:refusal",
        "//collector/proc:process_memory",
        "//daemon/account:cpu_audit",
        "//profile/store:segment",
    ],
)

unit(
    name = "kernel_frames",
    deps = ["//base"],
)

unit(
    name = "copy_size",
    deps = ["//base"],
)

unit(
    name = "pipeline",
    deps = ["//base"],
)

unit(
    name = "walk_lane",
    deps = [
        ":target",
        "//collector/proc:code_blocks",
        "//symbolizer/leaf:leaf_check",
    ],
)

unit(
    name = "stack_walker",
    deps = [
        ":copy_size",
        ":walk_lane",
        "//collector/proc:process_memory",
        "//symbolizer/unwind:stack_continuer",
    ],
)

unit(
    name = "recorder",
    deps = [
        ":kernel_frames",
        ":pipeline",
        ":stack_walker",
        "//profile:tags",
        "//profile/store:sample_store",
        "//profile/store:time_sheet",
        "//profile/store:watch_log",
    ],
)

unit(
    name = "tracked_heap",
    deps = [
        ":recorder",
        "//collector/heap:heap_tracker",
        "//profile/store:live_allocations",
    ],
)

unit(
    name = "dart_objects",
    deps = [
        ":recorder",
        "//collector/perf:breakpoint_bursts",
        "//symbolizer/dart:allocation",
    ],
)

unit(
    name = "allocation_table",
    deps = [
        ":dart_objects",
        ":tracked_heap",
    ],
)

unit(
    name = "retry_schedule",
    deps = ["//base"],
)

unit(
    name = "exit_watch",
    deps = [
        ":retry_schedule",
        ":target",
    ],
)

unit(
    name = "repairs",
    deps = [
        ":retry_schedule",
        ":target",
    ],
)

unit(
    name = "refused_children",
    deps = [
        ":share",
        "//collector:sampler",
    ],
)

unit(
    name = "target_table",
    visibility = [
        "//:daemon",
        "//:tests",
    ],
    deps = [
        ":allocation_table",
        ":exit_watch",
        ":refused_children",
        ":repairs",
        "//collector:sampler",
        "//collector/proc:cpu_clock",
    ],
)

unit(
    name = "thread_sighter",
    deps = [
        ":recorder",
        "//collector/threads:blocked_thread",
    ],
)

unit(
    name = "watched_thread",
    deps = [
        ":thread_sighter",
        "//collector/threads:stolen_time",
    ],
)

unit(
    name = "wait_watcher",
    deps = [
        ":target_table",
        ":watched_thread",
        "//collector/threads:pace",
        "//collector/threads:trace_refusal",
    ],
)

unit(
    name = "thread_census",
    deps = [
        ":target_table",
        ":thread_sighter",
        "//collector/threads:trace_refusal",
    ],
)

unit(
    name = "identity",
    deps = [
        "//collector/proc:cgroup",
        "//collector/proc:owner",
        "//profile/store:sample_store",
    ],
)
