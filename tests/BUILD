load("//tools:rules.bzl", "cc_test")

# Each of these runs the built programs.
[cc_test(
    name = name,
    srcs = [name + ".cc"],
    data = ["//tests/programs"],
    deps = [
        "//collector/proc:proc_dir",
        "//tests/support:sampled",
        "//tests/support:samplers",
        "//tests/support:steal_meter",
    ],
) for name in [
    "api_test",
    "errors_test",
    "files_test",
    "lifecycle_test",
    "named_events_test",
    "perf_map_test",
    "sampling_test",
    "unwinding_test",
    "volumes_test",
]]

cc_test(
    name = "own_profile_test",
    srcs = ["own_profile_test.cc"],
    data = [
        "//examples/vm",
        "//examples/vm:shop.vm",
        "//tests/heap:target",
        "//tests/programs",
        "//tests/programs:goroutines_pie",
    ],
    deps = [
        "//tests/support:sampled",
        "//tests/support:samplers",
    ],
)

cc_test(
    name = "oracle_test",
    srcs = ["oracle_test.cc"],
    data = ["//tests/programs"],
    deps = [
        "//collector:live_host",
        "//collector/perf:per_thread_sampler",
        "//collector/proc:process_memory",
        "//engine/tracking/mappings:mapping_loader",
        "//tests/support:harness",
    ],
)
