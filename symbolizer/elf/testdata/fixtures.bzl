"""Rules that build ELF files for tests to read."""

def fixture(name, srcs, steps, extra_outs = []):
    """Runs `steps` in a directory of copies of `srcs`. They make $OUT, and $OUT + each extra."""
    outs = [name] + [name + suffix for suffix in extra_outs]
    native.genrule(
        name = "make_" + name,
        srcs = srcs,
        outs = outs,
        cmd = " && ".join([
            "results=$$(realpath $(@D))",
            "work=$$(mktemp -d)",
            "trap 'rm -r $$work' EXIT",
            "mkdir $$work/testdata",
            "cp --no-preserve=mode $(SRCS) $$work/testdata",
            "cd $$work/testdata",
        ] + [step.replace("$OUT", name).replace("$", "$$") for step in steps] + [
            "cp %s $$results" % " ".join(outs),
        ]),
    )

def split(name, original):
    """`original`, stripped, with a link to `name`.debug."""
    fixture(
        name,
        [original],
        [
            "objcopy --only-keep-debug %s $OUT.debug" % original,
            "objcopy --strip-all --add-gnu-debuglink=$OUT.debug %s $OUT" % original,
        ],
        [".debug"],
    )

def all_fixtures(name):
    """A group of everything that the package's fixtures make."""
    rules = native.existing_rules().values()
    native.filegroup(name = name, srcs = [rule["name"] for rule in rules if rule["kind"] == "genrule"])
