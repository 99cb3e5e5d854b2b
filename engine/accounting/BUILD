load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:engine"])

unit(
    name = "cpu_audit",
    deps = [
        ":cpu_gap",
        "//collector:family_time",
    ],
)

unit(
    name = "cpu_gap",
    deps = [":cpu_ledger"],
)

unit(
    name = "cpu_ledger",
    deps = ["//base:base"],
)

unit(
    name = "loss_account",
    deps = [
        "//collector:sampler",
        "//engine/quota",
        "//profile/store:loss_log",
    ],
)
