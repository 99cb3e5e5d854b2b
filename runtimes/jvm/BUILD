load("//tools:rules.bzl", "cc_library", "unit")

package(default_visibility = [
    "//:runtimes",
    "//:tests",
])

cc_library(
    name = "jvm",
    srcs = ["jvm.cc"],
    deps = [
        ":jvm_instance",
        "//runtimes:runtime",
    ],
    alwayslink = True,
)

unit(
    name = "jvm_instance",
    deps = [
        ":hotspot",
        ":thread_names",
        "//runtimes:library_exports",
    ],
)

unit(
    name = "hotspot",
    test_deps = ["//runtimes/jvm/testing:scripted_vm"],
    deps = [
        "//runtimes/jvm/vm:page_copies",
        "//runtimes/jvm/walk:java_stepper",
    ],
)

unit(
    name = "thread_names",
    deps = [
        "//runtimes:instance",
        "//runtimes/jvm/vm:thread_list",
    ],
)
