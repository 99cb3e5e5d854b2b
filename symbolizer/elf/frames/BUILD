load("//tools:rules.bzl", "unit")

package(default_visibility = [
    "//:collector",
    "//:symbolizer",
])

unit(
    name = "frame_entry",
    deps = ["//symbolizer/elf/parsing:leb128"],
)

unit(
    name = "section_blocks",
    deps = ["//symbolizer/elf:object_file"],
)

unit(
    name = "frame_table",
    deps = [
        ":frame_entry",
        ":section_blocks",
        "//symbolizer/elf/debug_files:compression",
    ],
)
