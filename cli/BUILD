load("//tools:rules.bzl", "QUICK_TO_COMPILE", "cc_test", "unit")

package(default_visibility = ["//:tests"])

cc_binary(
    name = "profctl",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        "//third_party:archives",  # First, so that it overrules the shared libraries.
        ":commands",
    ],
)

unit(
    name = "commands",
    deps = [
        ":attach",
        ":client",
        ":command_line",
        ":message_json",
        ":progress_bar",
        ":saved_diff",
        ":saved_view",
        ":source_file",
        ":status_text",
        "//cli/doctor",
        "//cli/stacks:stacks_text",
        "//cli/top",
        "//export:annotate",
        "//export:callers",
        "//export:find_function",
        "//export:terminal",
    ],
)

unit(
    name = "attach",
    deps = [":client"],
)

unit(
    name = "saved_view",
    deps = [
        ":invocation",
        "//profile:view",
    ],
)

unit(
    name = "saved_diff",
    deps = [
        ":saved_view",
        "//export/diff:diff_text",
        "//export/html:viewer_page",
    ],
)

unit(
    name = "endpoint",
    visibility = ["//:cli"],
)

unit(
    name = "invocation",
    deps = [
        ":endpoint",
        "//cli/top:top_options",
        "//export",
        "//profile/query",
    ],
)

unit(
    name = "command_line",
    copts = QUICK_TO_COMPILE,
    deps = [":flags"],
)

unit(
    name = "flags",
    deps = [
        ":invocation",
        ":shape_support",
    ],
)

unit(
    name = "shape_support",
    deps = ["//export"],
)

unit(
    name = "client",
    copts = QUICK_TO_COMPILE,
    visibility = [
        "//:cli",
        "//:tests",
    ],
    deps = [
        ":endpoint",
        ":ticker",
        "//profile:validate",
        "//proto:service_grpc",
    ],
)

unit(
    name = "ticker",
    deps = ["//base"],
)

unit(
    name = "progress_bar",
    deps = [
        ":ticker",
        "//export:short_name",
        "//export:terminal",
    ],
)

unit(
    name = "source_file",
    deps = [
        "//base",
        "//proto:profile",
    ],
)

unit(
    name = "message_json",
    deps = [
        "//export:json_writer",
        "//third_party:protobuf",
    ],
)

unit(
    name = "status_text",
    deps = [
        "//export:summary",
        "//export:target_state",
        "//profile:tags",
        "//proto:service",
    ],
)

unit(
    name = "fake_daemon",
    testonly = True,
    copts = QUICK_TO_COMPILE,
    deps = [
        "//profile:chunks",
        "//profile:view",
        "//proto:service_grpc",
    ],
)

cc_test(
    name = "profctl_test",
    srcs = ["profctl_test.cc"],
    # TSan cannot see the locks in Debian's gRPC, so it must not see that library's copies either.
    env = {"TSAN_OPTIONS": "ignore_noninstrumented_modules=1"},
    deps = [
        ":commands",
        ":fake_daemon",
        "//profile/testing:profile_maker",
        "//tests/support:scratch",
        "//third_party:gtest",
    ],
)
