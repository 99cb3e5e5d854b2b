load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:engine"])

unit(
    name = "quota",
    deps = [":work_clock"],
)

unit(
    name = "charge_scope",
    test_deps = ["//engine/testing:scripted_clock"],
    deps = [":quota"],
)

unit(
    name = "build_queue",
    deps = ["//third_party:absl"],
)

unit(
    name = "work_clock",
    deps = ["//base"],
)
