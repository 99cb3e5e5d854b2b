package(default_visibility = [
    "//:cli",
    "//:daemon",
    "//:engine",
    "//:export",
    "//:profile",
    "//:tests",
])

exports_files(
    glob(["*.proto"]),
    visibility = ["//visibility:public"],
)

# One action for each file, so that a change to the service leaves the profile's users built.
[genrule(
    name = name + "_sources",
    srcs = [name + ".proto"],
    outs = [
        name + ".pb.cc",
        name + ".pb.h",
    ],
    cmd = "protoc --cpp_out=$(GENDIR) $<",
) for name in [
    "pprof",
    "profile",
]]

genrule(
    name = "service_sources",
    srcs = [
        "profile.proto",
        "service.proto",
    ],
    outs = [
        "service.grpc.pb.cc",
        "service.grpc.pb.h",
        "service.pb.cc",
        "service.pb.h",
    ],
    cmd = "protoc --cpp_out=$(GENDIR) --grpc_out=$(GENDIR) " +
          "--plugin=protoc-gen-grpc=$$(command -v grpc_cpp_plugin) $(location service.proto)",
)

cc_library(
    name = "pprof",
    srcs = ["pprof.pb.cc"],
    hdrs = ["pprof.pb.h"],
    deps = ["//third_party:protobuf"],
)

cc_library(
    name = "profile",
    srcs = ["profile.pb.cc"],
    hdrs = ["profile.pb.h"],
    deps = ["//third_party:protobuf"],
)

# The service's messages, without gRPC's slow headers.
cc_library(
    name = "service",
    srcs = ["service.pb.cc"],
    hdrs = ["service.pb.h"],
    deps = [":profile"],
)

cc_library(
    name = "service_grpc",
    srcs = ["service.grpc.pb.cc"],
    hdrs = ["service.grpc.pb.h"],
    copts = ["-O1"],
    deps = [
        ":service",
        "//third_party:grpc",
    ],
)
