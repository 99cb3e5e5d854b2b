load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:collector",
    "//:daemon",
    "//:tests",
])

exports_files([
    "thread_words.bpf.h",
    "thread_words.h",
])

unit(name = "thread_words")

unit(
    name = "user_tag",
    deps = [":thread_words"],
)
