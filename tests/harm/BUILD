load("//tools:rules.bzl", "cc_library", "cc_test", "unit")

package(
    default_testonly = True,
    default_visibility = ["//:tests"],
)

unit(
    name = "outside_view",
    deps = [
        "//base",
        "//collector/proc:maps",
    ],
)

unit(
    name = "builds",
    data = ["//tests/harm/programs:native"],
    deps = ["//tests/heap:tracked"],
)

cc_library(
    name = "stress",
    srcs = [
        "heap_stress.cc",
        "killer.cc",
        "killer.h",
        "stress_target.cc",
        "stress_target.h",
    ],
    data = [
        "//daemon:profd",
        "//tests/harm/programs:Awkward.class",
        "//tests/harm/programs:awkward_cgo",
    ],
    deps = [
        ":builds",
        ":outside_view",
        "//tests/bench/support:exit_status",
        "//tests/support:scratch",
    ],
    alwayslink = True,
)

cc_binary(
    name = "heap_stress",
    deps = [":stress"],
)

cc_test(
    name = "heap_stress_test",
    # Two turns of every scenario, and the kills that docs/promises.md counts.
    args = [
        "100",
        "200",
    ],
    deps = [":stress"],
)

cc_test(
    name = "no_harm_test",
    srcs = glob(["*_test.cc"]) + [
        "harm_fixture.h",
        "write_watch.cc",
        "write_watch.h",
    ],
    deps = [
        ":builds",
        ":outside_view",
        "//tests/support:harness",
        "//third_party:zydis",
    ],
)
