load("//tools:rules.bzl", "embedded_file")

package(default_visibility = [
    "//:agent",
    "//:collector",
    "//:tests",
])

cc_library(
    name = "ring",
    hdrs = ["ring.h"],
)

cc_library(
    name = "layout",
    hdrs = [
        "address_set.h",
        "layout.h",
        "offsets.h",
        "sampling.h",
        "stack_bounds.h",
    ],
    deps = [":ring"],
)

# These run inside targets, so they take none of the build's flags, such as a sanitizer's.
FREESTANDING = " ".join([
    "$(CC) -I. -Os -Wall -Wextra -Werror -nostdlib -ffreestanding -fPIC -fvisibility=hidden",
    "-fno-stack-protector -fcf-protection=none -mgeneral-regs-only -fno-omit-frame-pointer",
    "-fno-asynchronous-unwind-tables -Wl,--build-id=none",
])

[genrule(
    name = name + "_binary",
    srcs = sources + glob(["**/*.h"]) + ["image.lds"],
    outs = [name + ".bin"],
    cmd = " ".join([
        FREESTANDING,
        "-std=c++20 -fno-exceptions -fno-jump-tables -fno-strict-aliasing -static",
        "-Wl,-T,$(location image.lds)",
    ] + ["$(location %s)" % source for source in sources] + [
        "-o $@ && $(OBJCOPY) -O binary -j .text $@",
    ]),
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
) for name, sources in {
    "agent": [
        "x86_64/entry.S",
        "agent.cc",
    ],
    "bootstrap": ["x86_64/bootstrap.S"],
}.items()]

genrule(
    name = "gate_binary",
    srcs = ["x86_64/gate.c"],
    outs = ["gate.bin"],
    cmd = FREESTANDING + " -shared -s -Wl,-z,initfirst,-z,noexecstack $< -o $@",
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
)

[embedded_file(
    name = "embedded_" + name,
    src = name + ".bin",
    symbol = "profd_heap_" + name,
) for name in [
    "agent",
    "bootstrap",
    "gate",
]]

cc_library(
    name = "images",
    hdrs = ["images.h"],
    deps = [
        ":embedded_agent",
        ":embedded_bootstrap",
        ":embedded_gate",
    ],
)
