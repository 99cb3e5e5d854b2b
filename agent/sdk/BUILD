package(default_visibility = ["//visibility:public"])

exports_files(["profd.h"])

cc_library(
    name = "sdk",
    hdrs = ["profd.h"],
    linkopts = ["-pthread"],
)
