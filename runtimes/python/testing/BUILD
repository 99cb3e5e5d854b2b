load("//tools:rules.bzl", "unit")

package(
    default_testonly = True,
    default_visibility = [
        "//:runtimes",
        "//tests/fuzz:__pkg__",
    ],
)

unit(
    name = "fake_python",
    deps = [
        "//runtimes/python:chain_reader",
        "//runtimes/python:late_walk",
    ],
)
