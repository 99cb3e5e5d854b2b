load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:collector",
    "//:engine",
    "//:runtimes",
    "//:symbolizer",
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
    deps = ["//base"],
)

unit(
    name = "proc_dir",
    deps = ["//collector:process"],
)

unit(
    name = "process_memory",
    deps = ["//base"],
)

unit(
    name = "code_blocks",
    deps = [":process_memory"],
)

unit(
    name = "namespaces",
    deps = [":proc_dir"],
)

unit(
    name = "owner",
    deps = [":namespaces"],
)

unit(
    name = "cgroup",
    deps = [":proc_dir"],
)

unit(
    name = "process_access",
    deps = [":proc_dir"],
)
