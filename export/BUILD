load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:cli",
    "//:daemon",
    "//:tests",
])

unit(name = "options")

unit(
    name = "terminal",
    deps = [":options"],
)

unit(
    name = "short_name",
    deps = ["//base"],
)

unit(
    name = "page",
    deps = [
        ":options",
        ":short_name",
    ],
)

unit(
    name = "json_writer",
    deps = ["//base"],
)

unit(
    name = "table",
    deps = [
        ":page",
        "//proto:profile",
    ],
)

unit(
    name = "trie_reader",
    deps = ["//proto:profile"],
)

unit(
    name = "summary",
    deps = [
        ":page",
        "//profile:filter",
    ],
)

unit(
    name = "call_tree",
    deps = [
        ":table",
        ":trie_reader",
    ],
)

unit(
    name = "text_tree",
    deps = [":call_tree"],
)

unit(
    name = "text",
    deps = [
        ":summary",
        ":text_tree",
        "//profile:weight",
    ],
)

unit(
    name = "folded",
    deps = [
        ":table",
        ":trie_reader",
        "//profile:weight",
    ],
)

unit(
    name = "json_header",
    deps = [
        ":json_writer",
        "//profile:weight",
    ],
)

unit(
    name = "json",
    deps = [":json_header"],
)

unit(
    name = "timeline",
    deps = [
        ":json_header",
        ":trie_reader",
        "//profile:paths",
    ],
)

cc_library(
    name = "export",
    srcs = ["export.cc"],
    hdrs = ["export.h"],
    deps = [
        ":folded",
        ":json",
        ":terminal",
        ":text",
        ":timeline",
        "//profile:near_matches",
    ],
)

unit(
    name = "find_function",
    deps = [
        ":table",
        "//profile:near_matches",
    ],
)

unit(
    name = "callers",
    deps = [
        ":summary",
        ":table",
    ],
)

unit(
    name = "annotate",
    deps = [":callers"],
)

cc_test(
    name = "export_test",
    srcs = [
        "formats_test.cc",
        "text_views_test.cc",
    ],
    deps = [
        ":annotate",
        ":export",
        ":find_function",
        "//profile/testing:profile_maker",
        "//third_party:gtest",
    ],
)
