# Reads HotSpot's own structures. Nothing here keeps what it has read up to date.

load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:runtimes",
    "//:tests",
])

unit(
    name = "peek",
    deps = ["//base"],
)

unit(
    name = "compressed_stream",
    deps = ["//base"],
)

unit(
    name = "vm_structs",
    deps = [":peek"],
)

unit(
    name = "layout",
    deps = [":vm_structs"],
)

unit(
    name = "method",
    deps = [
        ":compressed_stream",
        ":layout",
    ],
)

unit(
    name = "code_blob",
    deps = [
        ":compressed_stream",
        ":layout",
    ],
)

unit(
    name = "thread_list",
    deps = [":method"],
)
