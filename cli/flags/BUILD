load("//tools:rules.bzl", "QUICK_TO_COMPILE", "unit")

package(default_visibility = ["//:cli"])

unit(
    name = "command_line",
    copts = QUICK_TO_COMPILE,
    deps = [":flags"],
)

unit(
    name = "flags",
    precompiled = False,
    deps = [":invocation"],
)

unit(
    name = "invocation",
    deps = [
        "//cli/client:endpoint",
        "//cli/top:top_options",
        "//export/formats:format",
        "//profile/query",
    ],
)
