package(default_visibility = [
    "//:daemon",
    "//:tests",
])

exports_files(["profd.toml"])

# All that `assemble` reads, apart from the programs.
filegroup(
    name = "inputs",
    srcs = glob(["**"]) + [
        "//:manual",
        "//agent/sdk:profd.h",
        "//proto:profile.proto",
        "//proto:service.proto",
    ],
)
