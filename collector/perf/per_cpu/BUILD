load("//tools:rules.bzl", "embedded_file", "unit")

package(default_visibility = ["//:collector"])

genrule(
    name = "target_filter_object",
    srcs = [
        "filter_settings.h",
        "target_filter.bpf.c",
        "//collector:tick_probe.bpf.h",
        "//collector:tick_probe.h",
        "//runtimes:tick_readers",
    ],
    outs = ["target_filter.bpf.o"],
    cmd = "clang-22 -target bpf -mcpu=v2 -O2 -g -Wall -Werror -fdebug-compilation-dir=. " +
          "-I. -I/usr/include/$$(gcc -dumpmachine) -c $(location target_filter.bpf.c) -o $@",
)

embedded_file(
    name = "target_filter_program",
    src = "target_filter.bpf.o",
    symbol = "profd_target_filter",
)

unit(
    name = "per_cpu_sampler",
    deps = [
        ":cpu_events",
        ":probe_channel",
        "//collector/perf:named_events",
        "//collector/perf:sample_clock",
    ],
)

unit(
    name = "cpu_events",
    deps = [
        "//collector/perf/ring:cpu_rings",
        ":target_filter",
    ],
)

unit(
    name = "probe_channel",
    deps = [":bpf_outputs"],
)

unit(
    name = "bpf_outputs",
    deps = [
        ":target_filter",
        "//collector/perf/ring:cpu_rings",
    ],
)

unit(name = "filter_settings")

unit(
    name = "target_filter",
    deps = [
        ":filter_settings",
        ":target_filter_program",
        "//arch:machine",
        "//collector:probe_program",
        "//collector:tick_probe",
        "//collector/kernel:bpf_object",
        "//collector/kernel:kernel_types",
        "//third_party:bpf",
    ],
)
