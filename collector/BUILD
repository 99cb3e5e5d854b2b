load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:collector",
    "//:daemon",
    "//:engine",
    "//:runtimes",
    "//:tests",
])

exports_files([
    "tick_probe.bpf.h",
    "tick_probe.h",
])

unit(
    name = "events",
    deps = ["//collector/proc:maps"],
)

unit(
    name = "family_time",
    deps = ["//base"],
)

unit(
    name = "sampler",
    deps = [
        ":events",
        ":family_time",
        ":probe_program",
        ":process",
        ":tick_probe",
    ],
)

unit(
    name = "host",
    deps = [
        ":sampler",
        "//collector/proc:cgroup",
        "//collector/proc:owner",
        "//collector/proc:process_memory",
    ],
)

unit(
    name = "live_host",
    deps = [
        ":host",
        "//collector/kernel:kernel_symbols",
        "//collector/perf/per_cpu:per_cpu_sampler",
        "//collector/perf:per_thread_sampler",
        "//collector/files:mapped_file",
        "//collector/ptrace:ptrace_sampler",
    ],
)

unit(
    name = "process",
    deps = ["//collector/proc:maps"],
)

unit(name = "tick_probe")

unit(
    name = "probe_program",
    deps = ["//base"],
)
