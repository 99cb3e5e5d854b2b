load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:engine",
    "//:symbolizer",
    "//:tests",
])

unit(
    name = "stack_continuer",
    deps = ["//base"],
)

unit(
    name = "unwind_table",
    deps = [
        ":step_cache",
        "//arch:frame_scan",
        "//symbolizer/unwind/cfi",
    ],
)

unit(
    name = "generated_rules",
    deps = [
        ":frame_stepper",
        "//arch:frame_scan",
        "//symbolizer/jit:code_timeline",
        "//symbolizer/unwind/cfi",
    ],
)

unit(
    name = "unwinder",
    deps = [
        ":generated_rules",
        ":unwind_table",
    ],
)

unit(
    name = "frame",
    deps = [
        "//arch:unwind_rule",
        "//base",
    ],
)

unit(
    name = "frame_stepper",
    visibility = [
        "//:engine",
        "//:runtimes",
        "//:symbolizer",
        "//:tests",
    ],
    deps = [":frame"],
)

unit(
    name = "step_cache",
    deps = [
        "//arch:unwind_rule",
        "//base",
    ],
)
