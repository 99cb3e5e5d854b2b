load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:engine"])

unit(
    name = "leaf_check",
    deps = [
        "//arch:frame_code",
        "//symbolizer/unwind:unwinder",
    ],
)
