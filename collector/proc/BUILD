load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:collector",
    "//:daemon",
    "//:tests",
])

unit(
    name = "cpus",
    deps = ["//base"],
)

unit(
    name = "cpu_clock",
    deps = ["//base"],
)

unit(
    name = "maps",
    visibility = [
        "//:collector",
        "//:daemon",
        "//:symbolizer",
        "//:tests",
    ],
    deps = ["//base"],
)

unit(
    name = "proc_dir",
    deps = [":maps"],
)

unit(
    name = "process_memory",
    deps = ["//base"],
)

unit(
    name = "code_blocks",
    deps = ["//base"],
)

unit(
    name = "mapped_file",
    deps = [":proc_dir"],
)

unit(
    name = "vdso",
    deps = [":maps"],
)

unit(
    name = "perf_map_file",
    deps = ["//base"],
)

unit(
    name = "jitdump_file",
    deps = [
        ":mapped_file",
        ":perf_map_file",
    ],
)

unit(
    name = "stdio_buffer",
    deps = [
        ":proc_dir",
        ":process_memory",
    ],
)

unit(
    name = "namespaces",
    deps = [":proc_dir"],
)

unit(
    name = "owner",
    deps = [
        ":namespaces",
        ":proc_dir",
    ],
)

unit(
    name = "cgroup",
    deps = [":proc_dir"],
)
