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
    name = "selector",
    deps = [
        "//daemon:options",
        "//third_party:re2",
    ],
)

unit(
    name = "discovery",
    deps = [
        ":selector",
        "//daemon:log",
        "//engine",
    ],
)

unit(
    name = "exporter",
    deps = [
        "//daemon:log",
        "//daemon:trim_heap",
        "//engine",
        "//export/formats:format",
        "//export/sinks:sink",
    ],
)
