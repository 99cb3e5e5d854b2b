load("//tools:rules.bzl", "cc_test", "unit")

package(default_visibility = [
    "//:cli",
    "//:daemon",
    "//:export",
])

cc_test(
    name = "report_test",
    srcs = [
        "allocations_test.cc",
        "text_views_test.cc",
    ],
    deps = [
        ":annotate",
        ":find_function",
        "//export/formats:format",
        "//profile/testing:profile_maker",
        "//third_party:gtest",
    ],
)

unit(
    name = "summary",
    deps = [
        "//base/input:local_time",
        "//export:page",
        "//export/frames:measure",
        "//profile/query:filter",
    ],
)

unit(
    name = "text",
    deps = [
        ":text_allocations",
        ":text_tree",
        ":top_lines",
        "//export/frames:totals",
    ],
)

unit(
    name = "text_allocations",
    deps = ["//export/frames:allocation_sites"],
)

unit(
    name = "text_tree",
    deps = [
        ":report_tree",
        ":summary",
    ],
)

unit(
    name = "report_tree",
    deps = [
        "//export/frames:allocator_frames",
        "//export/frames:table",
        "//export/frames:trie_reader",
        "//profile:stack_table",
    ],
)

unit(
    name = "callers",
    deps = [
        ":summary",
        "//export/frames:table",
    ],
)

unit(
    name = "annotate",
    deps = [":callers"],
)

unit(
    name = "find_function",
    deps = [
        "//export/frames:table",
        "//profile:near_matches",
    ],
)

unit(
    name = "target_state",
    deps = ["//proto:service"],
)

unit(
    name = "top_lines",
    test_deps = ["//profile/testing:profile_maker"],
    deps = [
        ":summary",
        "//export/frames:table",
    ],
)
