load("//tools:rules.bzl", "unit")

package(
    default_testonly = True,
    default_visibility = [
        "//:runtimes",
        "//:tests",
    ],
)

unit(
    name = "scripted_vm",
    deps = ["//runtimes/jvm/vm:vm_structs"],
)
