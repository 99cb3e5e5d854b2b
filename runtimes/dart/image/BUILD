load("//tools:rules.bzl", "cc_test", "unit")

package(default_visibility = ["//:runtimes"])

unit(
    name = "symbol_list",
    deps = ["//symbolizer/elf:object_file"],
)

unit(
    name = "snapshot",
    deps = ["//symbolizer/elf:object_file"],
)

unit(
    name = "names",
    deps = ["//base"],
)

cc_library(
    name = "machine_code",
    srcs = select({"//arch:x86_64": ["x86_64/machine_code.cc"]}),
    hdrs = ["machine_code.h"],
    deps = [
        "//arch:instruction",
        "//third_party:zydis",
    ],
)

cc_library(
    name = "allocation",
    srcs = select({"//arch:x86_64": ["x86_64/allocation.cc"]}),
    hdrs = ["allocation.h"],
    deps = ["//arch:frame_code"],
)

unit(
    name = "recovered_symbols",
    deps = [
        ":machine_code",
        ":symbol_list",
    ],
)

unit(
    name = "vm",
    deps = [
        ":recovered_symbols",
        ":snapshot",
        "//symbolizer/elf/debug_files:linked_file",
        "//symbolizer/elf/symbols:native_region",
    ],
)

cc_test(
    name = "dart_test",
    srcs = ["dart_test.cc"],
    deps = [
        ":machine_code",
        ":names",
        ":symbol_list",
        "//third_party:gtest",
    ],
)
