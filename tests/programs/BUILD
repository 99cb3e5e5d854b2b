load(":programs.bzl", "go_program", "program")

package(
    default_testonly = True,
    default_visibility = ["//:tests"],
)

LINKERS = [
    "bfd",
    "gold",
    "lld",
    "mold",
]

LIBRARY = "-shared -fPIC -fno-toplevel-reorder "

# Each name, with its source and its flags.
PROGRAMS = dict({
    "callers": ("callers.c", ""),
    "family": ("family.c", ""),
    "faults": ("faults.c", ""),
    "fibers": ("fibers.c", ""),
    "hooked": ("hooked.c", "-no-pie -fno-pie -fno-omit-frame-pointer"),
    "host": ("host.c", ""),
    "jit": ("jit.c", ""),
    "jit_static": ("jit.c", "-static"),
    "liba.so": ("plugin.c", LIBRARY + "-DNAME=in_a -Wl,-soname,liba.so"),
    "libb.so": ("plugin.c", LIBRARY + "-DNAME=in_b -Wl,-soname,libb.so"),
    "libstripped.so": ("plugin.c", LIBRARY + "-DNAME=hidden -s"),
    "libunstripped.so": ("plugin.c", LIBRARY + "-DNAME=hidden"),
    "named_a": ("named.c", "-no-pie -DNAME=in_a"),
    "named_b": ("named.c", "-no-pie -DNAME=in_b"),
    "named_lines": ("named.c", "-g -DNAME=in_a"),
    "named_static": ("named.c", "-static -DNAME=in_a"),
    "service": ("service.c", ""),
    "signals": ("signals.c", ""),
    "split": ("split.c", ""),
    "stacks": ("stacks.c", ""),
    "stacks_debug_frame": ("stacks.c", "-g -fno-asynchronous-unwind-tables"),
    "timeouts": ("timeouts.c", ""),
    "waits": ("waits.c", ""),
    "waits_frame_pointers": ("waits.c", "-fno-omit-frame-pointer"),
    "waits_unoptimized": ("waits.c", "-O0 -g -fno-omit-frame-pointer"),
}.items() + [
    ("named_%s_%s" % (linker, pie), ("named.c", "-DNAME=in_a -fuse-ld=%s -%s" % (linker, pie)))
    for linker in LINKERS
    for pie in [
        "pie",
        "no-pie",
    ]
])

[program(name, src, flags) for name, (src, flags) in PROGRAMS.items()]

[program(
    name = "calls_" + linker,
    src = "calls.c",
    flags = "-fuse-ld=%s '-Wl,-rpath,$$ORIGIN'" % linker,
    libraries = ["liba.so"],
) for linker in LINKERS]

filegroup(
    name = "programs",
    srcs = PROGRAMS.keys() + ["calls_" + linker for linker in LINKERS] + ["large_compile.cc"],
)

GO_PROGRAMS = {
    "goroutines": "",
    "goroutines_pie": "-buildmode=pie",
    "goroutines_stripped": "'-ldflags=-s -w'",
}

[go_program(name, "goroutines.go", flags) for name, flags in GO_PROGRAMS.items()]

filegroup(
    name = "go_programs",
    srcs = GO_PROGRAMS.keys(),
)

exports_files([
    "common.h",
    "large_compile.cc",
])
