load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:cli",
    "//:daemon",
    "//:export",
])

unit(name = "options")

unit(
    name = "terminal",
    deps = [":options"],
)

unit(
    name = "short_name",
    deps = ["//base"],
)

unit(
    name = "page",
    deps = [
        ":options",
        ":short_name",
    ],
)

unit(
    name = "json_writer",
    deps = ["//base"],
)
