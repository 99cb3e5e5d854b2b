package(default_visibility = ["//:tests"])

exports_files(["shop.vm"])

cc_binary(
    name = "vm",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    data = ["shop.vm"],
    deps = ["//agent/sdk"],
)
