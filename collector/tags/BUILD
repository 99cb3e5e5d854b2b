load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:collector",
    "//:daemon",
    "//:tests",
])

unit(
    name = "layout",
    deps = ["//agent/sdk"],
)

unit(
    name = "segment",
    test_deps = [
        ":allocation_reader",
        ":code_reader",
        ":sdk_testing",
    ],
    deps = [
        ":layout",
        "//base",
    ],
)

unit(
    name = "discovery",
    deps = [
        ":segment",
        "//collector/proc:namespaces",
        "//collector/proc:proc_dir",
    ],
)

unit(
    name = "tag_names",
    deps = [":segment"],
)

[unit(
    name = name,
    test_deps = [":sdk_testing"],
    deps = deps,
) for name, deps in {
    "allocation_reader": [":segment"],
    "code_reader": [":segment"],
    "tag_reader": [":tag_names"],
}.items()]

unit(
    name = "self_watching",
    testonly = True,
    deps = [
        ":discovery",
        ":tag_reader",
        "//third_party:gtest",
    ],
)

unit(
    name = "sdk_testing",
    testonly = True,
    deps = [
        ":self_watching",
        "//agent/sdk",
    ],
)
