cc_binary(
    name = "page_bench",
    testonly = True,
    srcs = ["page_bench.cc"],
    deps = [
        "//export/formats:saved",
        "//export/html:viewer_page",
        "//profile/testing:profile_maker",
        "//tests/views:browser",
    ],
)
