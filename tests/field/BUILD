load("//tests/programs:programs.bzl", "program")
load("//tools:rules.bzl", "cc_test")

package(default_testonly = True)

# Ways to link one program.
LAYOUTS = {
    "aligned_2m": "-Wl,-z,max-page-size=0x200000",
    "aligned_2m_lld": "-fuse-ld=lld -Wl,-z,max-page-size=0x200000",
    "high_address": "-no-pie -Wl,-Ttext-segment=0x70000000",
    "lld_one_segment": "-fuse-ld=lld -Wl,--no-rosegment",
    "lld_with_debug_info": "-g -fuse-ld=lld -rdynamic",
    "mold_static": "-fuse-ld=mold -static",
    "no_build_id": "-Wl,--build-id=none",
    "no_eh_frame_hdr": "-Wl,--no-eh-frame-hdr",
    "no_separate_code": "-Wl,-z,noseparate-code",
    "static_pie": "-static-pie",
    "two_text_segments": "-no-pie -ffunction-sections -Wl,--unique=.text.hot_spot " +
                         "-Wl,--section-start=.text.hot_spot=0x900000",
}

PROGRAMS = dict({
    "code_homes": ("code_homes.c", ""),
    "events": ("events.c", ""),
    "frames": ("frames.c", "-Wl,-z,lazy"),
    "libhot.so": ("hot.c", "-shared -fPIC"),
    "libcold.so": ("hot.c", "-shared -fPIC -Dhot_spot=not_spot"),
    "loading": ("loading.c", ""),
    "runs_go": ("runs_go.c", ""),
    "swaps": ("swaps.c", ""),
    "throws": ("throws.cc", "-Wl,--no-as-needed -lstdc++"),
}.items() + [("layouts/" + name, ("hot.c", flags)) for name, flags in LAYOUTS.items()])

[program(
    name,
    "programs/" + source,
    flags,
    headers = ["programs/scene.h"],
) for name, (source, flags) in PROGRAMS.items()]

MUSL_PROGRAMS = {
    "musl": "",
    "musl_static": "-static",
}

[program(
    name,
    "programs/musl.c",
    flags,
    compiler = "musl-gcc",
    headers = ["programs/scene.h"],
) for name, flags in MUSL_PROGRAMS.items()]

cc_test(
    name = "field_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    data = PROGRAMS.keys() + MUSL_PROGRAMS.keys() + [
        "programs/spin.go",
        "//tests/heap:target",
        "//tests/programs",
    ],
    deps = [
        "//collector/proc:proc_dir",
        "//tests/support:sampled",
        "//tests/support:samplers",
    ],
)
