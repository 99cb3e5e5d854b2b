"""Builds the programs that the tests profile, with exactly the flags that each test is about."""

def program(name, src, flags = "", libraries = [], headers = [], compiler = "gcc"):
    """An optimized program or library, without frame pointers or debug information."""
    native.genrule(
        name = "build_" + name,
        srcs = [src, "//tests/programs:common.h"] + headers + libraries,
        outs = [name],
        cmd = " ".join([
            compiler,
            "-O2 -Wall -Wextra -Werror -I. -fomit-frame-pointer -fno-optimize-sibling-calls",
            "-pthread -o $@ $(location %s)" % src,
            flags,
        ] + ["$(location %s)" % library for library in libraries]),
        executable = True,
    )

def go_program(name, src, flags = ""):
    """A Go program that needs only the standard library."""
    native.genrule(
        name = "build_" + name,
        srcs = [src],
        outs = [name],
        cmd = "cache=$$(mktemp -d) && GOCACHE=$$cache GOPATH=$$cache " +
              "go build %s -o $@ $< && rm -r $$cache" % flags,
        executable = True,
    )
