load("//tools:rules.bzl", "cc_library", "cc_test", "unit")

package(default_visibility = [
    "//:cli",
    "//:daemon",
    "//:export",
    "//:tests",
])

unit(
    name = "format",
    deps = [
        ":pprof",
        ":saved",
        ":writers",
        "//export/html:viewer_page",
        "//export/report:text",
    ],
)

cc_library(
    name = "writers",
    srcs = [
        "devtools.cc",
        "folded.cc",
        "json.cc",
        "speedscope.cc",
        "timeline.cc",
    ],
    hdrs = ["writers.h"],
    deps = [
        ":json_header",
        "//export/frames:frame_tree",
        "//export/frames:trie_reader",
        "//export/report:summary",
        "//profile/view:paths",
    ],
)

cc_test(
    name = "formats_test",
    srcs = [
        "events_test.cc",
        "formats_test.cc",
        "viewers_test.cc",
    ],
    deps = [
        ":format",
        "//export/diff:diff_text",
        "//export/report:annotate",
        "//export/report:find_function",
        "//profile/testing:profile_maker",
        "//proto:pprof",
        "//third_party:deflate",
        "//third_party:gtest",
    ],
)

unit(
    name = "pprof",
    deps = [
        "//export/report:summary",
        "//proto:pprof",
        "//profile/view:shown_stacks",
        "//third_party:deflate",
    ],
)

unit(
    name = "saved",
    test_deps = [
        ":format",
        "//profile/testing:profile_maker",
    ],
    deps = [
        "//export:options",
        "//profile:chunks",
        "//profile:validate",
        "//profile/view:compact",
        "//third_party:zstd",
    ],
)

unit(
    name = "json_header",
    deps = [
        "//export:json_writer",
        "//export/frames:measure",
        "//profile:tags",
    ],
)
