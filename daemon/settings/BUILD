load("//tools:rules.bzl", "QUICK_TO_COMPILE", "unit")

package(default_visibility = [
    "//:daemon",
    "//:tests",
])

unit(
    name = "setting_table",
    deps = [
        ":address",
        "//daemon/service:selector",
        "//export/formats:format",
    ],
)

unit(
    name = "address",
    deps = ["//base"],
)

unit(
    name = "config_file",
    copts = QUICK_TO_COMPILE,
    test_data = ["//packaging:profd.toml"],
    deps = [
        ":setting_table",
        "//third_party:toml",
    ],
)

unit(
    name = "load_options",
    copts = QUICK_TO_COMPILE,
    deps = [
        ":config_file",
        ":idle_settings",
        "//daemon:log",
    ],
)

unit(
    name = "idle_settings",
    copts = QUICK_TO_COMPILE,
    deps = ["//daemon:options"],
)
