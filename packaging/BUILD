package(default_visibility = [
    "//:daemon",
    "//:tests",
])

exports_files(["profd.toml"])
