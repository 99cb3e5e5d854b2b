load("//tools:rules.bzl", "unit")

package(default_visibility = ["//:cli"])

unit(
    name = "status_text",
    deps = [
        "//export/report:summary",
        "//export/report:target_state",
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
    name = "stacks_text",
    deps = [
        "//export:page",
        "//proto:service",
    ],
)
