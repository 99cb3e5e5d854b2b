load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:collector",
    "//:daemon",
    "//:tests",
])

unit(
    name = "events",
    deps = ["//collector/proc:maps"],
)

unit(
    name = "sampler",
    deps = [
        ":events",
        "//collector/proc:proc_dir",
    ],
)
