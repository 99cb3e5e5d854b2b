load("//tools:rules.bzl", "embedded_file", "unit")

package(default_visibility = ["//:daemon"])

genrule(
    name = "name_address_object",
    srcs = ["name_address.bpf.c"],
    outs = ["name_address.bpf.o"],
    cmd = "clang-22 -target bpf -mcpu=v2 -O2 -Wall -Werror -I/usr/include/$$(gcc -dumpmachine) " +
          "-c $< -o $@",
)

embedded_file(
    name = "name_address_program",
    src = "name_address.bpf.o",
    symbol = "profd_name_address",
)

unit(
    name = "kernel_symbols",
    deps = [
        ":name_address_program",
        "//base",
        "//third_party:bpf",
    ],
)
