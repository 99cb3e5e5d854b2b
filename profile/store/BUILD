load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:daemon"])

unit(
    name = "stack_tree",
    deps = ["//third_party:absl"],
)

unit(
    name = "segment",
    deps = [
        ":stack_tree",
        "//base",
    ],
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
    name = "stack_table",
    deps = [
        "//proto:profile",
        "//third_party:absl",
    ],
)

unit(
    name = "assemble",
    test_deps = [":sample_store"],
    deps = [
        ":profile_builder",
        ":segment",
        ":stack_table",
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
    name = "blind_time",
    deps = ["//base"],
)

unit(
    name = "time_sheet",
    deps = [
        ":blind_time",
        ":segment",
    ],
)

unit(
    name = "watch_log",
    deps = [":segment"],
)
