exports_files(["rules.bzl"])
