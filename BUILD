# The layers. A package names the ones that may depend on it in its `visibility`.
[package_group(
    name = layer,
    packages = ["//%s/..." % layer],
) for layer in [
    "agent",
    "arch",
    "cli",
    "collector",
    "daemon",
    "engine",
    "examples",
    "export",
    "profile",
    "runtimes",
    "symbolizer",
    "tests",
]]

filegroup(
    name = "manual",
    srcs = glob(["docs/**"]) + [
        "CHANGELOG.md",
        "README.md",
    ],
    visibility = [
        "//packaging:__pkg__",
        "//tests/docs:__pkg__",
    ],
)
