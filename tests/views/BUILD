load("//tools:rules.bzl", "QUICK_TO_COMPILE", "cc_test", "unit")

package(
    default_testonly = True,
    default_visibility = ["//:tests"],
)

unit(
    name = "browser",
    copts = QUICK_TO_COMPILE,
    deps = [
        "//tests/support:scratch",
        "//tests/support:subprocess",
    ],
)

unit(
    name = "page_fixture",
    copts = QUICK_TO_COMPILE,
    data = ["read_flame.js"],
    deps = [
        ":browser",
        "//tests/support:harness",
    ],
)

cc_test(
    name = "pages_test",
    srcs = [
        "page_numbers_test.cc",
        "page_use_test.cc",
        "viewers_test.cc",
    ],
    data = [
        "//examples/vm",
        "//examples/vm:shop.vm",
        "//tests/programs:service",
        "//tests/programs:waits",
    ],
    deps = [
        ":page_fixture",
        "//export/diff:diff_text",
        "//export/html:index_page",
        "//export/html:viewer_page",
        "//profile/testing:profile_maker",
    ],
)

cc_test(
    name = "commands_test",
    srcs = [
        "diff_test.cc",
        "top_test.cc",
    ],
    data = ["//tests/programs:service"],
    deps = [
        "//tests/support:harness",
        "//tests/support:sampled",
    ],
)
