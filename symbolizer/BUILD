load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:daemon",
    "//:tests",
])

unit(
    name = "module",
    deps = [
        "//symbolizer/dart:names",
        "//symbolizer/dart:vm",
        "//symbolizer/elf:object_names",
        "//symbolizer/runtimes",
        "//symbolizer/unwind:unwind_table",
    ],
)

unit(
    name = "module_cache",
    deps = [":module"],
)

unit(
    name = "address_space",
    deps = [
        ":module",
        "//symbolizer/unwind:unwinder",
    ],
)

unit(
    name = "meaning",
    deps = [
        ":address_space",
        "//symbolizer/jit:code_timeline",
    ],
)
