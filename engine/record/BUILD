load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:engine"])

unit(
    name = "recorder",
    deps = [
        ":kernel_frames",
        ":pipeline",
        ":stack_walker",
        "//profile/store:sample_store",
        "//profile/store:watch_log",
    ],
)

unit(
    name = "stack_walker",
    deps = [
        ":copy_size",
        ":unwind_worker",
        "//symbolizer/unwind:stack_continuer",
    ],
)

unit(
    name = "pipeline",
    deps = ["//base:base"],
)

unit(
    name = "copy_size",
    deps = ["//base:base"],
)

unit(
    name = "kernel_frames",
    deps = ["//profile/store:stored_frame"],
)

unit(
    name = "unwind_worker",
    deps = [
        "//engine/tracking:target",
        "//collector/proc:code_blocks",
        "//symbolizer/leaf:leaf_check",
    ],
)
