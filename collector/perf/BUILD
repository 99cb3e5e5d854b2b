load("//tools:rules.bzl", "cc_library", "embedded_file", "unit")

package(default_visibility = ["//visibility:private"])

cc_library(
    name = "sampled_registers",
    hdrs = ["x86_64/sampled_registers.h"],
    deps = ["//base"],
)

unit(
    name = "perf_event",
    deps = [
        ":sampled_registers",
        "//collector:sampler",
    ],
)

unit(
    name = "refusal",
    visibility = ["//:daemon"],
    deps = ["//collector/proc:proc_dir"],
)

unit(
    name = "record",
    deps = [
        ":sampled_registers",
        "//collector:events",
    ],
)

unit(
    name = "ring",
    visibility = ["//:tests"],
    deps = [":record"],
)

unit(
    name = "cpu_rings",
    visibility = [
        "//:collector",
        "//:tests",
    ],
    deps = [
        ":perf_event",
        ":refusal",
        ":ring",
        "//collector/proc:cpus",
    ],
)

genrule(
    name = "target_filter_object",
    srcs = [
        "filter_settings.h",
        "target_filter.bpf.c",
        "//collector/dart:thread_words.bpf.h",
        "//collector/dart:thread_words.h",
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

unit(name = "filter_settings")

unit(
    name = "kernel_types",
    deps = ["//base"],
)

unit(
    name = "target_filter",
    deps = [
        ":filter_settings",
        ":kernel_types",
        ":target_filter_program",
        "//base",
        "//collector/dart:thread_words",
        "//third_party:bpf",
    ],
)

unit(
    name = "bpf_output",
    deps = [":cpu_rings"],
)

unit(
    name = "dart_channel",
    deps = [
        ":bpf_output",
        ":target_filter",
    ],
)

unit(
    name = "sample_clock",
    deps = ["//base"],
)

unit(
    name = "cpu_events",
    deps = [
        ":cpu_rings",
        ":target_filter",
    ],
)

unit(
    name = "per_cpu_sampler",
    visibility = ["//:daemon"],
    deps = [
        ":cpu_events",
        ":dart_channel",
        ":sample_clock",
        ":short_copies",
        "//collector/proc:cpus",
    ],
)

unit(
    name = "breakpoint_bursts",
    test_deps = [
        "//tests/support:privilege",
        "//tests/support:subprocess",
    ],
    test_tags = ["local"],
    visibility = ["//:daemon"],
    deps = [
        ":perf_event",
        ":ring",
    ],
)

unit(name = "double_detector")

unit(
    name = "per_thread_sampler",
    visibility = [
        "//:daemon",
        "//:tests",
    ],
    deps = [
        ":cpu_rings",
        ":double_detector",
        ":sample_clock",
        "//collector/proc:cpus",
    ],
)

unit(
    name = "short_copies",
    deps = [
        ":bpf_output",
        ":filter_settings",
        ":target_filter",
    ],
)
