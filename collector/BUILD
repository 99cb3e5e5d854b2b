load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:collector",
    "//:daemon",
    "//:tests",
])

unit(
    name = "events",
    deps = [
        "//collector/dart:thread_words",
        "//collector/proc:maps",
    ],
)

unit(
    name = "family_time",
    deps = ["//base"],
)

unit(
    name = "sampler",
    deps = [
        ":events",
        ":family_time",
        "//collector/proc:proc_dir",
    ],
)
