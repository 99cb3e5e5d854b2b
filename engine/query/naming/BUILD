load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:engine",
    "//:tests",
])

unit(
    name = "build_profile",
    deps = [
        ":resolver",
        ":stripped_files",
        "//engine/query:advice",
        "//profile/view",
    ],
)

unit(
    name = "resolver",
    deps = [
        ":group_deadlines",
        ":stack_inference",
        "//collector/kernel:kernel_symbols",
        "//engine/query:capture",
        "//symbolizer:resolved_address",
    ],
)

unit(
    name = "stack_inference",
    deps = [
        "//profile/store:assemble",
        "//runtimes:runtime",
    ],
)

unit(
    name = "stripped_files",
    deps = ["//profile:weight"],
)

unit(
    name = "group_deadlines",
    test_deps = ["//engine/quota"],
    deps = ["//engine/tracking:target_facts"],
)
