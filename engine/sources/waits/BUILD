load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:engine"])

unit(
    name = "watched_thread",
    deps = [
        ":wait_unwinder",
        "//collector/threads:stolen_time",
    ],
)

unit(
    name = "thread_census",
    deps = [
        ":wait_unwinder",
        "//collector/threads:trace_refusal",
    ],
)

unit(
    name = "wait_unwinder",
    deps = [
        "//collector/threads:blocked_thread",
        "//engine/sources:source",
        "//profile:tags",
        "//profile/store/waits:time_sheet",
    ],
)

unit(
    name = "wait_source",
    deps = [
        ":watched_thread",
        "//collector/threads:pace",
        "//collector/threads:trace_refusal",
    ],
)

unit(
    name = "thread_stacks",
    deps = [
        ":thread_census",
        "//engine/query/naming:build_profile",
    ],
)
