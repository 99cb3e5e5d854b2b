load("//tools:rules.bzl", "cc_library", "cc_test", "unit")

package(default_visibility = [
    "//:cli",
    "//:daemon",
    "//:export",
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
    name = "target_state",
    deps = ["//proto:service"],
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
    name = "estimate",
    deps = [
        "//base",
        "//proto:profile",
    ],
)

unit(
    name = "allocator_frames",
    deps = [
        ":short_name",
        "//profile:weight",
    ],
)

unit(
    name = "allocation_sites",
    deps = [
        ":allocator_frames",
        ":estimate",
        "//profile:shown_stacks",
    ],
)

unit(
    name = "text_allocations",
    deps = [
        ":allocation_sites",
        ":table",
    ],
)

unit(
    name = "summary",
    deps = [
        ":estimate",
        ":page",
        "//base/input:local_time",
        "//profile:filter",
        "//profile:weight",
    ],
)

unit(
    name = "digest",
    deps = [
        ":summary",
        "//export/frames:totals",
    ],
)

unit(
    name = "call_tree",
    deps = [
        ":allocator_frames",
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
        ":text_allocations",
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
        ":estimate",
        ":json_writer",
        "//profile:tags",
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

unit(
    name = "saved",
    test_data = glob(["testdata/*.profd"]),
    test_deps = [
        ":export",
        "//profile:view",
        "//profile/testing:profile_maker",
    ],
    deps = [
        ":options",
        "//profile:chunks",
        "//profile:validate",
        "//third_party:zstd",
    ],
)

unit(name = "wire_message")

unit(
    name = "pprof",
    deps = [
        ":summary",
        ":wire_message",
        "//profile:shown_stacks",
        "//third_party:deflate",
    ],
)

cc_library(
    name = "export",
    srcs = ["export.cc"],
    hdrs = ["export.h"],
    deps = [
        ":folded",
        ":json",
        ":pprof",
        ":saved",
        ":text",
        ":timeline",
        "//export/html:viewer_page",
        "//export/viewers:devtools",
        "//export/viewers:speedscope",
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
        "allocations_test.cc",
        "formats_test.cc",
        "text_views_test.cc",
    ],
    deps = [
        ":annotate",
        ":export",
        ":find_function",
        "//export/frames:frame_tree",
        "//profile/testing:profile_maker",
        "//third_party:gtest",
    ],
)
