load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:daemon"])

unit(
    name = "vm_flags",
    deps = ["//base"],
)

unit(
    name = "attach",
    deps = [
        ":vm_flags",
        "//collector/proc:namespaces",
        "//collector/proc:perf_map_file",
        "//collector/proc:proc_dir",
    ],
)
