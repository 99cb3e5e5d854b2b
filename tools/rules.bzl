"""Build macros shared by all packages."""

# For code that is never hot, and whose templates take long to optimize.
QUICK_TO_COMPILE = ["-O0", "-U_FORTIFY_SOURCE"]

def _with_precompiled_header(header, srcs = [], deps = [], copts = [], **kwargs):
    sources = [name for name in srcs if not name.endswith(".h")]
    if header and sources and all([name.endswith(".cc") for name in sources]):
        copts = copts + ["-include", "$(BINDIR)/tools/precompiled/%s.h" % header]
        deps = deps + ["//tools/precompiled:" + header]
    return dict(kwargs, srcs = srcs, deps = deps, copts = copts)

def cc_library(copts = [], precompiled = True, **kwargs):
    """The native rule, with a precompiled header unless it has flags of its own.

    The standard library mutes a false -Warray-bounds in char_traits.h with a pragma, which GCC 12
    forgets in a precompiled header. A library that gets that error sets `precompiled = False`.
    """
    header = "optimized" if precompiled and not copts else None
    native.cc_library(**_with_precompiled_header(header, copts = copts, **kwargs))

def cc_test(copts = [], **kwargs):
    """The same for a test, which takes longer to optimize than to run."""
    header = "quick" if not copts else None
    native.cc_test(**_with_precompiled_header(header, copts = QUICK_TO_COMPILE + copts, **kwargs))

def unit(name, deps = [], test_deps = [], test_data = [], test_tags = [], **kwargs):
    """A library of NAME.h and NAME.cc, and a test of NAME_test.cc, for those files that exist."""
    cc_library(
        name = name,
        srcs = native.glob([name + ".cc"]),
        hdrs = [name + ".h"],
        deps = deps,
        **kwargs
    )
    if native.glob([name + "_test.cc"]):
        cc_test(
            name = name + "_test",
            srcs = [name + "_test.cc"],
            data = test_data,
            tags = test_tags,
            deps = depset([":" + name] + deps + test_deps).to_list() + ["//third_party:gtest"],
        )

def embedded_file(name, src, symbol):
    """A library that holds the bytes of `src` between `symbol`_start and `symbol`_end."""
    native.genrule(
        name = name + "_assembly",
        srcs = [src],
        outs = [name + ".S"],
        cmd = """{{
            echo '.section .note.GNU-stack,"",@progbits'
            echo '.section .rodata'
            echo '.balign 16'
            echo '.global {symbol}_start, {symbol}_end'
            echo '{symbol}_start:'
            od -An -v -tu1 $< | sed -E 's/^ +/.byte /; s/([0-9]) +/\\1,/g'
            echo '{symbol}_end:'
        }} > $@""".format(symbol = symbol),
    )
    native.cc_library(name = name, srcs = [name + ".S"])
