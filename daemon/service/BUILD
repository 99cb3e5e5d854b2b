load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:daemon"])

unit(
    name = "systemd",
    deps = [
        "//base",
        "//third_party:systemd",
    ],
)

unit(
    name = "repeating_task",
    deps = ["//base"],
)

unit(
    name = "selector",
    deps = [
        "//collector/proc:cgroup",
        "//daemon:options",
        "//third_party:re2",
    ],
)

unit(
    name = "discovery",
    deps = [
        ":repeating_task",
        ":selector",
        "//daemon:log",
        "//daemon:profiler",
    ],
)

unit(
    name = "profile_dir",
    deps = [
        ":repeating_task",
        "//daemon:log",
        "//daemon:profiler",
        "//daemon:trim_heap",
        "//export",
        "//profile:kind_names",
    ],
)
