load("//tools:rules.bzl", "cc_library", "unit")

package(
    default_testonly = True,
    default_visibility = ["//:engine"],
)

LIBRARIES = [
    "red",
    "blue",
    "toy",
]

# The code starts at the same offset in each.
[genrule(
    name = library,
    srcs = ["code.S"],
    outs = ["lib%s.so" % library],
    cmd = "gcc -shared -nostdlib -Wl,-e,start,-z,noseparate-code,--eh-frame-hdr,--build-id," +
          "--section-start=.text=0x800 -DLIBRARY=%s $< -o $@" % library,
) for library in LIBRARIES]

unit(
    name = "scripted_clock",
    deps = ["//base"],
)

unit(
    name = "scripted_host",
    deps = [
        ":scripted_clock",
        "//collector:host",
    ],
)

unit(
    name = "world",
    data = LIBRARIES,
    deps = [
        ":scripted_host",
        "//engine",
    ],
)

cc_library(
    name = "toy_runtime",
    srcs = ["toy_runtime.cc"],
    deps = [
        ":scripted_host",
        "//runtimes:runtime",
    ],
    alwayslink = True,
)
