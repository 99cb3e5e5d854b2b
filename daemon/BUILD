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
        ":run",
        "//runtimes",
    ],
)

unit(
    name = "run",
    deps = [
        ":daemon",
        ":handover",
        ":one_shot",
    ],
)

unit(
    name = "one_shot",
    deps = [
        ":final_profile",
        ":prepare_process",
        "//daemon/rpc:running_daemon",
        "//collector:live_host",
        "//daemon/service:discovery",
        "//daemon/settings:own_profile",
    ],
)

unit(
    name = "handover",
    deps = [
        ":log",
        ":options",
        "//daemon/rpc:running_daemon",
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
        "//daemon/rpc:on_demand_rpc",
        ":prepare_process",
        "//collector:live_host",
        "//daemon/http:http_server",
        "//daemon/service:discovery",
        "//daemon/service:profile_dir",
        "//daemon/service:systemd",
        "//daemon/settings:load_options",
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
    deps = ["//engine:options"],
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
