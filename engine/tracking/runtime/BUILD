load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:engine"])

unit(
    name = "runtime_link",
    deps = [
        "//engine/tracking/code:map_poller",
        "//runtimes:runtime",
    ],
)

unit(
    name = "sdk_link",
    deps = [
        ":sdk_follower",
        "//collector/tags:discovery",
        "//runtimes:instance",
    ],
)

unit(
    name = "sdk_follower",
    deps = [
        "//collector/proc:namespaces",
        "//collector/tags:allocation_reader",
        "//collector/tags:code_reader",
        "//collector/tags:tag_reader",
        "//profile/store:segment",
        "//symbolizer/jit:code_timeline",
    ],
)
