"""Build macros shared by all packages."""

def unit(name, deps = [], test_deps = [], test_data = [], test_tags = [], **kwargs):
    """A library of NAME.h and NAME.cc, and a test of NAME_test.cc, for those files that exist."""
    native.cc_library(
        name = name,
        srcs = native.glob([name + ".cc"]),
        hdrs = [name + ".h"],
        deps = deps,
        **kwargs
    )
    if native.glob([name + "_test.cc"]):
        native.cc_test(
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
