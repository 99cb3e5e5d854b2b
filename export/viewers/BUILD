load("//tools:rules.bzl", "cc_test", "unit")

package(default_visibility = ["//:export"])

unit(
    name = "speedscope",
    deps = [
        "//export:json_writer",
        "//export:summary",
        "//export:table",
        "//profile:paths",
    ],
)

unit(
    name = "devtools",
    deps = [
        "//export:json_writer",
        "//export/frames:frame_tree",
    ],
)

cc_test(
    name = "viewers_test",
    srcs = ["viewers_test.cc"],
    deps = [
        "//export",
        "//profile/testing:profile_maker",
        "//third_party:gtest",
    ],
)
