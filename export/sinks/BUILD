load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:daemon"])

unit(
    name = "directory_sink",
    test_deps = [
        "//profile/testing:profile_maker",
        "//tests/support:scratch",
    ],
    deps = [
        ":sink",
        "//export/formats:format",
    ],
)

unit(
    name = "sink",
    deps = [
        "//base",
        "//proto:profile",
    ],
)
