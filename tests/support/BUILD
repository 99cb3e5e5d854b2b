load("//tools:rules.bzl", "unit")

package(
    default_testonly = True,
    default_visibility = ["//visibility:public"],
)

unit(name = "scratch")

unit(
    name = "privilege",
    deps = ["//third_party:gtest"],
)

unit(
    name = "subprocess",
    deps = ["//base"],
)

unit(
    name = "folded",
    deps = ["//third_party:absl"],
)

unit(name = "tolerance")

unit(name = "steal_meter")

unit(
    name = "sampled",
    deps = [
        ":folded",
        ":subprocess",
        ":tolerance",
        "//third_party:gtest",
    ],
)

unit(
    name = "rpc_client",
    copts = ["-O1"],
    deps = ["//proto:service_grpc"],
)

unit(
    name = "harness",
    copts = ["-O1"],
    data = [
        "//cli:profctl",
        "//daemon:profd",
    ],
    deps = [
        ":folded",
        ":privilege",
        ":rpc_client",
        ":scratch",
        ":subprocess",
    ],
)

unit(
    name = "samplers",
    deps = [":harness"],
)

unit(
    name = "dead_mount",
    deps = ["//base"],
)
