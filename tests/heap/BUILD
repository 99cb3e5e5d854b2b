load("//tools:rules.bzl", "cc_library", "cc_test")

package(
    default_testonly = True,
    default_visibility = ["//:tests"],
)

cc_library(
    name = "filters",
    hdrs = ["filters.h"],
)

cc_library(
    name = "target_code",
    srcs = glob(["target*.cc"]) + ["target.h"],
    copts = [
        "-O1",
        "-g",
    ],
    linkopts = ["-pthread"],
    deps = [":filters"],
    alwayslink = True,
)

# The same program on each allocator.
[cc_binary(
    name = name,
    srcs = sources,
    linkopts = flags,
    deps = [":target_code"],
) for name, sources, flags in [
    ("target", [], ["-Wl,--enable-new-dtags,-rpath,$$ORIGIN"]),
    ("target_jemalloc", [], ["-l:libjemalloc_pic.a"]),
    ("target_own_malloc", ["own_malloc.c"], []),
    ("target_tcmalloc", [], [
        "-no-pie",
        "-l:libtcmalloc_minimal.a",
    ]),
]]

# Bazel's own link line cannot be made static.
genrule(
    name = "link_target_static",
    srcs = [":target_code"],
    outs = ["target_static"],
    cmd = "g++ -static -pthread -Wl,--whole-archive $$(echo $(SRCS) | cut -d' ' -f1) " +
          "-Wl,--no-whole-archive -o $@ 2>/dev/null",
)

[genrule(
    name = "link_" + output.replace("/", "_"),
    srcs = [source],
    outs = [output],
    cmd = "gcc -O1 %s $< -o $@" % flags,
) for output, source, flags in [
    ("libheap_inner.so", "plugin.c", "-shared -fPIC"),
    ("libheap_outer.so", "plugin.c", "-shared -fPIC -Wl,--enable-new-dtags,-rpath,'$$ORIGIN/hidden'"),
    ("hidden/libheap_hidden.so", "plugin.c", "-shared -fPIC"),
    ("libown_malloc.so", "own_malloc.c", "-shared -fPIC"),
    ("libodd_prologue.so", "odd_prologue.S", "-shared"),
    ("idle_without_libc", "idle_without_libc.S", "-pie -nostdlib"),
    ("idle_32_bit", "idle_32_bit.S", "-m32 -static -nostdlib"),
]]

[genrule(
    name = "link_" + output,
    srcs = ["plain_target.c"],
    outs = [output],
    cmd = "musl-gcc -O1 -fno-builtin -Wall -Werror %s $< -o $@" % flags,
) for output, flags in [
    ("target_musl", ""),
    ("target_musl_static", "-static"),
]]

[genrule(
    name = "prefix_" + prefix,
    outs = ["lib%sjemalloc.a" % prefix],
    cmd = "$(location prefix_jemalloc.sh) %s $@" % prefix,
    tools = ["prefix_jemalloc.sh"],
) for prefix in [
    "any_",
    "_rjem_",
]]

genrule(
    name = "link_libprefixed",
    srcs = ["libany_jemalloc.a"],
    outs = ["libprefixed.so"],
    cmd = "gcc -shared -s -u any_malloc $< -lm -Wl,-soname,libprefixed.so -o $@",
)

genrule(
    name = "link_libneeds_prefixed",
    srcs = ["libprefixed.so"],
    outs = ["libneeds_prefixed.so"],
    cmd = "gcc -shared -Wl,--no-as-needed,-rpath,'$$ORIGIN' $< -o $@",
)

genrule(
    name = "link_leak_rust",
    srcs = ["leak.rs"],
    outs = ["leak_rust"],
    cmd = "rustc -g $< -o $@",
)

# Debian's jemalloc has all functions in one section, so the linker cannot drop the unused ones.
genrule(
    name = "link_leak_rust_jemalloc",
    srcs = [
        "leak.rs",
        "lib_rjem_jemalloc.a",
    ],
    outs = ["leak_rust_jemalloc"],
    cmd = "rustc -g -O --cfg jemalloc -L $(@D) -l static=_rjem_jemalloc $(location leak.rs) " +
          "-o $@ && objcopy -w -N '_rjem_[mrxd]allocx' -N '_rjem_mallctl*' $@",
)

cc_library(
    name = "tracked",
    srcs = ["tracked.cc"],
    hdrs = ["tracked.h"],
    data = [
        "libheap_inner.so",
        ":target",
    ],
    deps = [
        "//collector/heap:heap_tracker",
        "//tests/support:subprocess",
    ],
)

cc_test(
    name = "tracker_test",
    srcs = [
        "harm_test.cc",
        "stall_test.cc",
        "totals_test.cc",
    ],
    data = [
        "hidden/libheap_hidden.so",
        "idle_32_bit",
        "idle_without_libc",
        "libheap_outer.so",
        "libneeds_prefixed.so",
        "libodd_prologue.so",
        "libown_malloc.so",
        "libprefixed.so",
        "target_musl",
        "target_musl_static",
        "target_static",
        ":target_jemalloc",
        ":target_own_malloc",
        ":target_tcmalloc",
    ],
    deps = [
        ":filters",
        ":tracked",
        "//tests/support:privilege",
        "//tests/support:scratch",
        "//tests/support:tolerance",
        "//third_party:gtest",
    ],
)

exports_files(["prologues.txt"])

alias(
    name = "heap_stress",
    actual = "//tests/harm:heap_stress",
)

cc_test(
    name = "leak_test",
    srcs = ["leak_test.cc"],
    data = [
        "leak.js",
        "leak.py",
        "leak_rust",
        "leak_rust_jemalloc",
        "libneeds_prefixed.so",
        "libprefixed.so",
        "target_static",
        ":target",
    ],
    deps = [
        ":filters",
        "//tests/support:harness",
        "//tests/support:tolerance",
    ],
)
