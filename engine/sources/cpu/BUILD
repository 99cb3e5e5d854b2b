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
        ":load_control",
        ":unsampled_time",
        "//engine/accounting:loss_account",
        "//engine/sources:source",
    ],
)
