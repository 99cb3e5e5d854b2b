load("//tools:rules.bzl", "cc_test", "unit")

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
        ":progress_bar",
        ":saved_view",
        ":source_file",
        "//cli/doctor",
        "//cli/flags:command_line",
        "//cli/status:message_json",
        "//cli/status:stacks_text",
        "//cli/status:status_text",
        "//cli/top",
        "//export/diff:diff_text",
        "//export/report:annotate",
        "//export/report:find_function",
    ],
)

unit(
    name = "saved_view",
    deps = [
        "//cli/flags:invocation",
        "//export/diff:comparison",
        "//profile/view",
    ],
)

unit(
    name = "progress_bar",
    deps = [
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

cc_test(
    name = "profctl_test",
    srcs = ["profctl_test.cc"],
    # TSan cannot see the locks in Debian's gRPC, so it must not see that library's copies either.
    env = {"TSAN_OPTIONS": "ignore_noninstrumented_modules=1"},
    deps = [
        ":commands",
        "//cli/client:fake_daemon",
        "//profile/testing:profile_maker",
        "//tests/support:scratch",
        "//third_party:gtest",
    ],
)
