load("//tests/programs:programs.bzl", "go_program")

package(
    default_testonly = True,
    default_visibility = ["//tests/harm:__pkg__"],
)

SOURCES = glob([
    "*.c",
    "*.S",
])

genrule(
    name = "compile_awkward",
    srcs = SOURCES + ["awkward.h"],
    outs = ["awkward.o"],
    cmd = "gcc -O1 -fPIC -fno-builtin -Wall -Wextra -Werror -Wno-missing-field-initializers " +
          "-I. -r -o $@ " + " ".join(["$(location %s)" % source for source in SOURCES]),
)

# The same program, linked in each way. Binding a symbol lazily would overflow its tiny stacks.
LINKS = {
    "awkward": "",
    "awkward_asan": "-fsanitize=address",
    "awkward_fixed": "-no-pie",
    "awkward_jemalloc": "-l:libjemalloc_pic.a",
    "awkward_static": "-static",
    "awkward_static_jemalloc": "-static -l:libjemalloc_pic.a",
    "awkward_static_tcmalloc": "-static -l:libtcmalloc_minimal.a",
    "awkward_tcmalloc": "-no-pie -l:libtcmalloc_minimal.a",
}

[genrule(
    name = "link_" + name,
    srcs = ["awkward.o"],
    outs = [name],
    cmd = "g++ -pthread -Wl,-z,now,--as-needed -o $@ $< " + flags,
    executable = True,
) for name, flags in LINKS.items()]

filegroup(
    name = "native",
    srcs = LINKS.keys(),
)

go_program(
    name = "awkward_cgo",
    src = "awkward_cgo.go",
)

genrule(
    name = "compile_java",
    srcs = ["Awkward.java"],
    outs = ["Awkward.class"],
    cmd = "javac -Xlint:all -Werror -d $(@D) $<",
)
