load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:collector",
    "//:engine",
    "//:runtimes",
])

unit(
    name = "jitdump_file",
    deps = [
        ":mapped_file",
        ":perf_map_file",
    ],
)

unit(
    name = "perf_map_file",
    deps = ["//base:base"],
)

unit(
    name = "mapped_file",
    deps = ["//collector/proc:proc_dir"],
)

unit(
    name = "stdio_buffer",
    deps = [
        "//collector/proc:proc_dir",
        "//collector/proc:process_memory",
    ],
)

unit(
    name = "vdso",
    deps = ["//collector/proc:maps"],
)
