load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:daemon"])

unit(
    name = "http_server",
    deps = [
        ":gate",
        ":routes",
        "//daemon:trim_heap",
        "//third_party:microhttpd",
    ],
)

unit(
    name = "exchange",
    deps = ["//base"],
)

unit(
    name = "gate",
    precompiled = False,
    deps = [
        ":exchange",
        "//daemon:options",
        "//daemon/access:peer",
        "//daemon/settings:address",
    ],
)

unit(
    name = "parameters",
    deps = [
        ":exchange",
        "//profile/query:fetch_window",
        "//profile/query",
    ],
)

unit(
    name = "routes",
    deps = [
        ":parameters",
        ":prometheus",
        "//daemon:api",
        "//export/formats:format",
        "//export/html:index_page",
    ],
)

unit(
    name = "prometheus",
    deps = [
        "//export:json_writer",
        "//export/report:target_state",
    ],
)
