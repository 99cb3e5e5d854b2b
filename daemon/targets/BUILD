load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:daemon"])

unit(
    name = "perf_map_follower",
    deps = [
        "//collector/proc:perf_map_file",
        "//collector/proc:proc_dir",
        "//symbolizer/jit:perf_map",
    ],
)

unit(
    name = "map_poller",
    deps = [":perf_map_follower"],
)

unit(
    name = "mapping_loader",
    visibility = [
        "//:daemon",
        "//:tests",
    ],
    deps = [
        ":perf_map_follower",
        "//collector/proc:mapped_file",
        "//collector/proc:vdso",
        "//symbolizer:address_space",
        "//symbolizer:module_cache",
    ],
)

unit(
    name = "sdk_follower",
    deps = [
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
    name = "target",
    deps = [
        ":map_poller",
        ":mapping_loader",
        ":sdk_link",
        "//collector:events",
        "//collector/perf:refusal",
        "//profile/store:segment",
    ],
)

unit(
    name = "recorder",
    deps = [
        ":target",
        "//collector/proc:process_memory",
        "//profile/store:sample_store",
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
    name = "allocation_table",
    deps = [":tracked_heap"],
)

unit(
    name = "target_table",
    deps = [
        ":allocation_table",
        "//collector:sampler",
    ],
)
