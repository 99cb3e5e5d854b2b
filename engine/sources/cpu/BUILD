load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:engine"])

unit(
    name = "load_control",
    deps = ["//base:base"],
)

unit(
    name = "unsampled_time",
    deps = ["//engine/query:advice"],
)

unit(
    name = "cpu_source",
    deps = [
        ":sampler_control",
        ":unsampled_time",
        "//engine/accounting:loss_account",
    ],
)

unit(
    name = "sampler_control",
    deps = [
        ":load_control",
        "//engine:options",
        "//engine/sources:source",
    ],
)
