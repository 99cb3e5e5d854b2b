cc_binary(
    name = "sdk_bench",
    srcs = ["sdk_bench.cc"],
    deps = [
        "//agent/sdk",
        "//collector/tags:discovery",
        "//collector/tags:tag_reader",
    ],
)
