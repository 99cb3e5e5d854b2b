load(":fixtures.bzl", "all_fixtures", "fixture", "split")

package(
    default_testonly = True,
    default_visibility = ["//visibility:public"],
)

LINKERS = [
    "bfd",
    "gold",
    "lld",
    "mold",
]

[fixture(
    "calls_%s_%s" % (linker, variant),
    ["calls.c"],
    ["gcc -O1 calls.c -fuse-ld=%s %s -o $OUT" % (linker, flags)],
) for linker in LINKERS for variant, flags in {
    "fixed": "-fno-pie -no-pie",
    "lazy": "",
    "now": "-Wl,-z,now",
}.items()]

[fixture(
    "calls_" + name,
    ["calls.c"],
    ["gcc -O1 calls.c %s -o $OUT" % flags],
) for name, flags in {
    "bfd_ibt": "-Wl,-z,ibtplt",
    "lld_ibt": "-fuse-ld=lld -fcf-protection -Wl,-z,force-ibt 2>/dev/null",
    "static": "-static",
}.items()]

[fixture(
    name,
    [
        "handwritten.S",
        "library.c",
    ],
    [
        "gcc -O2 -g -fPIC -shared -fno-toplevel-reorder library.c handwritten.S %s -o $OUT" % flags,
        "strip $OUT -o $OUT.stripped",
    ],
    [".stripped"],
) for name, flags in {
    "library": "",
    "library_without_hdr": "-Wl,--no-eh-frame-hdr",
}.items()]

# The recipe in GDB's manual.
fixture(
    "library_mini",
    ["library"],
    [
        "nm -D library -j --defined-only | sort > exported",
        "nm library -j --defined-only | sort | comm -13 exported - > kept",
        "objcopy --only-keep-debug library debug",
        "objcopy -S --keep-symbols=kept debug mini",
        "xz mini",
        "objcopy -S --add-section .gnu_debugdata=mini.xz library $OUT",
    ],
)

[fixture(
    name,
    [
        "copies.cc",
        "ledger.h",
        "program.cc",
    ],
    [compiler + " -O2 -Wl,--build-id program.cc copies.cc -o $OUT"],
) for name, compiler in {
    "clang_dwarf4": "clang++-22 -gdwarf-4 -fuse-ld=lld",
    "clang_dwarf5": "clang++-22 -gdwarf-5",
    "clang_lines_only": "clang++-22 -gline-tables-only -fuse-ld=mold",
    "gcc_dwarf4": "g++ -gdwarf-4 -fuse-ld=gold",
    "gcc_dwarf5": "g++ -gdwarf-5",
    "gcc_lto": "g++ -g -gdwarf64 -flto",
}.items()]

[fixture(
    "discarded_" + linker,
    ["discarded.c"],
    ["gcc -O2 -g -ffunction-sections -Wl,--gc-sections -fuse-ld=%s discarded.c -o $OUT" % linker],
) for linker in LINKERS]

[fixture(
    "twins_" + linker,
    ["twins.c"],
    [
        "flags='-O2 -g -fno-ipa-icf -ffunction-sections -fno-asynchronous-unwind-tables'",
        "gcc $flags -c twins.c -o first.o",
        "gcc $flags -DSECOND -c twins.c -o second.o",
        "gcc -fuse-ld=%s -Wl,--icf=all first.o second.o -o $OUT" % linker,
        "strip --strip-debug $OUT -o $OUT.symbols",
    ],
    [".symbols"],
) for linker in LINKERS if linker != "bfd"]

fixture(
    "gcc_dwo",
    ["library.c"],
    ["gcc -O2 -g -gsplit-dwarf -fPIC -shared library.c -o $OUT"],
)

[fixture(
    "rust_" + name,
    ["program.rs"],
    ["/usr/bin/rustc -O -g -C prefer-dynamic %s program.rs -o $OUT" % flags],
) for name, flags in {
    "legacy": "",
    "v0": "-C symbol-mangling-version=v0",
}.items()]

[fixture(
    "compressed_" + method,
    ["gcc_dwarf5"],
    ["objcopy --compress-debug-sections=%s gcc_dwarf5 $OUT" % method],
) for method in [
    "zlib",
    "zlib-gnu",
    "zstd",
]]

[fixture(
    name,
    ["gcc_dwarf5"],
    [
        "cp gcc_dwarf5 $OUT",
        "cp gcc_dwarf5 twin",
        "dwz -m $OUT.common %s $OUT twin" % flags,
    ],
    [".common"],
) for name, flags in {
    "dwz": "-M /usr/lib/debug/.dwz/shop.debug",
    "dwz_standard": "--dwarf-5 -M ../common/shop.debug",
}.items()]

fixture(
    "without_id",
    ["gcc_dwarf5"],
    ["objcopy --remove-section=.note.gnu.build-id gcc_dwarf5 $OUT"],
)

[fixture(
    "small_" + name,
    ["small.cc"],
    [compiler + " -O2 -fPIC -shared -nostdlib -fuse-ld=gold -Wl,--build-id small.cc -o $OUT"],
) for name, compiler in {
    "clang": "clang++-22 -gdwarf-5",
    "dwarf4": "g++ -gdwarf-4",
    "dwarf5": "g++ -gdwarf-5",
    "lto": "g++ -g -gdwarf64 -flto",
}.items()]

fixture(
    "small_zstd",
    ["small_dwarf5"],
    ["objcopy --compress-debug-sections=zstd small_dwarf5 $OUT"],
)

fixture(
    "small_dwz",
    ["small_dwarf5"],
    [
        "cp small_dwarf5 $OUT",
        "cp small_dwarf5 twin",
        "dwz -m $OUT.common -M /small.common $OUT twin",
    ],
    [".common"],
)

split("small_split", "small_dwarf5")

split("split", "gcc_dwarf5")

split("split_dwz", "dwz")

split("split_without_id", "without_id")

all_fixtures("testdata")
