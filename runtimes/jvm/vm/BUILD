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
    name = "page_copies",
    deps = [":peek"],
)

unit(
    name = "perf_data",
    deps = [":vm_structs"],
)

unit(
    name = "layout",
    deps = [":perf_data"],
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
