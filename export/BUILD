package(default_visibility = [
    "//:cli",
    "//:daemon",
    "//:tests",
])

cc_library(
    name = "export",
    hdrs = [
        "export.h",
        "options.h",
    ],
    deps = [
        "//base",
        "//proto:profile",
    ],
)
