load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:collector",
    "//:daemon",
    "//:tests",
])

unit(
    name = "layout",
    deps = ["//agent/sdk"],
)

unit(
    name = "segment",
    deps = [
        ":layout",
        "//base",
    ],
)

unit(
    name = "discovery",
    deps = [
        ":segment",
        "//collector/proc:proc_dir",
    ],
)

unit(
    name = "tag_names",
    deps = [":segment"],
)

unit(
    name = "tag_reader",
    deps = [":tag_names"],
)

unit(
    name = "code_reader",
    deps = [":segment"],
)
