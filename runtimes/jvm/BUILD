load("//tools:rules.bzl", "cc_library", "unit")

package(default_visibility = ["//:runtimes"])

cc_library(
    name = "jvm",
    srcs = ["jvm.cc"],
    deps = [
        ":map_schedule",
        "//runtimes:runtime",
    ],
    alwayslink = True,
)

unit(
    name = "attach",
    deps = [
        ":vm_flags",
        "//collector/proc:namespaces",
        "//collector/files:perf_map_file",
    ],
)

unit(
    name = "vm_flags",
    deps = ["//base:base"],
)

unit(
    name = "map_schedule",
    deps = [
        ":attach",
        "//collector/proc:process_memory",
        "//runtimes:library_exports",
        "//runtimes:map_writer",
    ],
)
