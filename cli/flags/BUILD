load("//tools:rules.bzl", "QUICK_TO_COMPILE", "unit")

package(default_visibility = ["//:cli"])

unit(
    name = "command_line",
    copts = QUICK_TO_COMPILE,
    deps = [":invocation"],
)

unit(
    name = "invocation",
    precompiled = False,
    deps = [
        "//cli/client",
        "//cli/top:top_options",
        "//export/formats:format",
        "//profile/query",
    ],
)
