load("//tools:rules.bzl", "QUICK_TO_COMPILE", "cc_test", "unit")

package(default_testonly = True)

unit(
    name = "service_test_base",
    copts = QUICK_TO_COMPILE,
    data = ["//tests/programs"],
    deps = ["//tests/support:harness"],
)

# Each name, with what it needs besides the programs.
[cc_test(
    name = name,
    srcs = [name + ".cc"],
    data = data,
    deps = [
        ":service_test_base",
        "//tests/support:sampled",
    ],
) for name, data in {
    "access_test": [
        "client.py",
        "//proto:profile.proto",
        "//proto:service.proto",
    ],
    "config_test": [],
    "http_test": ["//tests/heap:target"],
    "limits_test": [],
    "package_test": [
        "boot",
        "//packaging:inputs",
        "//tests/runtimes:programs",
    ],
    "saving_test": glob(["testdata/*"]),
    "selector_test": [],
}.items()]
