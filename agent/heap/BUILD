package(default_visibility = [
    "//:agent",
    "//:collector",
    "//:tests",
])

cc_library(
    name = "ring",
    hdrs = ["ring.h"],
)
