workspace(name = "profd")

# Every library is a Debian package (tools/packages.txt). These three repositories replace the
# ones that Bazel would otherwise download.
local_repository(
    name = "rules_cc",
    path = "third_party/rules_cc",
)

local_repository(
    name = "rules_java",
    path = "/usr/share/bazel/rules/java",
)

local_repository(
    name = "remote_coverage_tools",
    path = "third_party/remote_coverage_tools",
)
