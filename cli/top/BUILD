load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:cli"])

unit(
    name = "top_options",
    deps = ["//base"],
)

unit(name = "keys")

unit(
    name = "full_screen",
    deps = ["//base"],
)

unit(
    name = "top_rows",
    deps = [
        ":top_options",
        "//export/frames:totals",
    ],
)

unit(
    name = "top_view",
    test_deps = ["//profile/testing:profile_maker"],
    deps = [
        ":keys",
        ":top_rows",
        "//export/report:summary",
    ],
)

unit(
    name = "profile_feed",
    deps = ["//cli/client"],
)

unit(
    name = "top",
    deps = [
        ":full_screen",
        ":profile_feed",
        ":top_view",
        "//export:terminal",
    ],
)
