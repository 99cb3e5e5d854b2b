load("//tools:rules.bzl", "embedded_file", "unit")

package(default_visibility = [
    "//:collector",
    "//:engine",
])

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
        ":bpf_object",
        ":name_address_program",
        "//base",
    ],
)

unit(
    name = "bpf_object",
    deps = ["//third_party:bpf"],
)

unit(
    name = "kernel_types",
    deps = ["//base:base"],
)
