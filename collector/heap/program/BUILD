# What a process has loaded: its allocators, and the addresses that it leaves free.

load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:collector"])

unit(
    name = "allocator_functions",
    deps = ["//agent/heap:layout"],
)

unit(
    name = "allocators",
    deps = [
        ":allocator_functions",
        ":loaded_module",
    ],
)

unit(
    name = "link_map",
    deps = [
        ":allocators",
        ":target_memory",
    ],
)

unit(
    name = "loaded_program",
    deps = [
        ":link_map",
        "//collector/files:mapped_file",
    ],
)

unit(
    name = "target_memory",
    deps = [
        "//collector/heap:refusal",
        "//collector/proc:proc_dir",
    ],
)

unit(
    name = "slack",
    deps = [":loaded_program"],
)

unit(
    name = "free_space",
    deps = ["//collector/proc:maps"],
)

unit(
    name = "process_limits",
    deps = [
        ":free_space",
        "//collector/heap:refusal",
        "//collector/threads:thread_files",
    ],
)

unit(
    name = "loaded_module",
    deps = [
        "//arch:machine",
        "//collector/heap:refusal",
        "//symbolizer/elf/frames:frame_table",
    ],
)
