load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:daemon"])

unit(
    name = "cpu_ledger",
    deps = ["//base"],
)

unit(
    name = "cpu_gap",
    deps = [":cpu_ledger"],
)

unit(
    name = "cpu_audit",
    deps = [
        ":cpu_gap",
        "//collector:family_time",
    ],
)
