load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:daemon",
    "//:tests",
])

cc_binary(
    name = "profd",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        "//third_party:archives",  # First, so that it overrules the shared libraries.
        ":daemon",
        ":handover",
        ":one_shot",
        "//runtimes",
    ],
)

unit(
    name = "one_shot",
    deps = [
        ":final_profile",
        ":prepare_process",
        "//cli/client",
        "//collector:live_host",
        "//daemon/service:discovery",
    ],
)

unit(
    name = "handover",
    deps = [
        ":log",
        ":options",
        "//cli/client",
    ],
)

unit(
    name = "prepare_process",
    deps = ["//base"],
)

unit(
    name = "daemon",
    deps = [
        ":command",
        ":final_profile",
        ":listener",
        ":prepare_process",
        "//collector:live_host",
        "//daemon/http:http_server",
        "//daemon/rpc",
        "//daemon/service:discovery",
        "//daemon/service:exporter",
        "//daemon/service:systemd",
        "//daemon/settings:load_options",
        "//export/sinks:directory_sink",
    ],
)

unit(
    name = "log",
    deps = [
        "//base",
        "//proto:service",
    ],
)

unit(
    name = "options",
    deps = [
        "//engine:options",
        "//profile/query",
    ],
)

unit(
    name = "command",
    deps = ["//base"],
)

unit(
    name = "listener",
    deps = ["//base"],
)

unit(
    name = "final_profile",
    deps = [
        ":log",
        "//export:terminal",
        "//export/formats:format",
    ],
)

unit(
    name = "trim_heap",
    # A fetch makes and frees a million small objects, at half the cost with this allocator.
    deps = ["//third_party:tcmalloc"],
)

unit(
    name = "api",
    deps = [
        "//daemon/access:client_quota",
        "//engine",
    ],
)
