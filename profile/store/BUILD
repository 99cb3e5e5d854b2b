load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:engine",
    "//:profile",
    "//:runtimes",
])

unit(
    name = "stack_tree",
    deps = [
        ":stored_frame",
        "//third_party:absl",
    ],
)

unit(
    name = "segment",
    deps = [":stack_tree"],
)

unit(
    name = "sample_store",
    deps = [":segment"],
)

unit(
    name = "profile_builder",
    deps = [
        "//base",
        "//proto:profile",
    ],
)

unit(
    name = "assemble",
    test_deps = [":sample_store"],
    deps = [
        ":profile_builder",
        ":segment",
        "//profile:stack_table",
    ],
)

unit(
    name = "live_allocations",
    deps = [":segment"],
)

unit(
    name = "loss_log",
    deps = [
        "//base",
        "//proto:profile",
    ],
)

unit(
    name = "watch_log",
    deps = [":segment"],
)

unit(
    name = "stored_frame",
    deps = ["//base"],
)
