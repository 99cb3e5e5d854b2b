load("//tools:rules.bzl", "embedded_file")

package(default_visibility = ["//:collector"])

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
    ],
    deps = [":ring"],
)

# It runs inside targets, so it takes neither the flags nor the compiler of a sanitizer's build.
# GCC's limit on each function's stack, with no red zone and no nested call, keeps the bound that
# entry.S states.
genrule(
    name = "agent_binary",
    srcs = [
        "agent.cc",
        "image.lds",
        "x86_64/entry.S",
    ] + glob(["**/*.h"]),
    outs = ["agent.bin"],
    cmd = " ".join([
        "gcc -I. -std=c++20 -Os -Wall -Wextra -Werror -Wstack-usage=80",
        "-nostdlib -ffreestanding -static -fPIC -fvisibility=hidden -fno-exceptions",
        "-fno-stack-protector -fcf-protection=none -fno-jump-tables -fno-strict-aliasing",
        "-mgeneral-regs-only -mno-red-zone -mpreferred-stack-boundary=3",
        "-fno-omit-frame-pointer -fno-asynchronous-unwind-tables",
        "-Wl,--build-id=none,-T,$(location image.lds)",
        "$(location x86_64/entry.S) $(location agent.cc) -o $@",
        "&& $(OBJCOPY) -O binary -j .text $@",
    ]),
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
)

embedded_file(
    name = "embedded_agent",
    src = "agent.bin",
    symbol = "profd_heap_agent",
)

cc_library(
    name = "image",
    hdrs = ["image.h"],
    deps = [":embedded_agent"],
)
