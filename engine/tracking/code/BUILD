load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:engine"])

unit(name = "code_file_report")

unit(
    name = "code_follower",
    deps = [
        ":jitdump_source",
        ":perf_map_source",
    ],
)

unit(
    name = "jitdump_source",
    deps = [
        ":code_file_report",
        "//collector/files:jitdump_file",
        "//collector/files:stdio_buffer",
        "//runtimes:library_exports",
        "//symbolizer/jit/jitdump",
    ],
)

unit(
    name = "perf_map_source",
    deps = [
        ":code_file_report",
        "//collector/files:perf_map_file",
        "//collector/proc:process_access",
        "//symbolizer/jit:perf_map",
    ],
)

unit(
    name = "map_poller",
    test_deps = [
        ":catch_up",
        "//tests/support:scratch",
        "//tests/support:subprocess",
    ],
    deps = [
        ":code_follower",
        "//collector/threads:wake_clock",
    ],
)

unit(
    name = "catch_up",
    deps = [":code_follower"],
)
