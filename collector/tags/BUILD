load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:engine",
    "//:runtimes",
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
    ],
)

unit(
    name = "tag_names",
    deps = [
        ":segment",
        "//collector:events",
    ],
)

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
    deps = [":self_watching"],
)

unit(
    name = "allocation_reader",
    test_deps = [":sdk_testing"],
    deps = [":segment"],
)

unit(
    name = "code_reader",
    test_deps = [":sdk_testing"],
    deps = [":segment"],
)

unit(
    name = "tag_reader",
    test_deps = [":sdk_testing"],
    deps = [":tag_names"],
)
