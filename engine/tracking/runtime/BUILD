load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:engine"])

unit(
    name = "runtime_link",
    deps = ["//engine/tracking/code:map_poller"],
)

unit(
    name = "sdk_link",
    deps = [
        ":sdk_follower",
        "//runtimes:instance",
    ],
)

unit(
    name = "sdk_follower",
    deps = [
        "//collector/tags:allocation_reader",
        "//collector/tags:code_reader",
        "//collector/tags:discovery",
        "//collector/tags:tag_reader",
        "//profile/store:segment",
        "//symbolizer/jit:code_timeline",
    ],
)
