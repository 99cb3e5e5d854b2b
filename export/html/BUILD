load("//tools:rules.bzl", "embedded_file", "unit")

package(default_visibility = [
    "//:daemon",
    "//:export",
    "//:tests",
])

# A page that is one file cannot import, so the modules become one. main.js runs last.
genrule(
    name = "bundle",
    srcs = glob(
        ["page/*.js"],
        exclude = ["page/main.js"],
    ) + ["page/main.js"],
    outs = ["script.js"],
    cmd = "sed -E '/^import /d; s/^export //' $(SRCS) > $@",
)

# For the Content-Security-Policy.
[genrule(
    name = "hash_" + name,
    srcs = [src],
    outs = [name + ".sha256"],
    cmd = "sha256sum < $< | head -c 64 | tr a-f A-F | basenc --base16 -d | base64 -w 0 > $@",
) for name, src in [
    ("script", "script.js"),
    ("style", "page/style.css"),
]]

ASSETS = {
    "body": "page/body.html",
    "script": "script.js",
    "script_hash": "script.sha256",
    "style": "page/style.css",
    "style_hash": "style.sha256",
}

[embedded_file(
    name = "embedded_" + name,
    src = src,
    symbol = "profd_page_" + name,
) for name, src in ASSETS.items()]

unit(
    name = "document",
    deps = ["//export/report:summary"] + [":embedded_" + name for name in ASSETS],
)

unit(
    name = "page_data",
    deps = [
        "//export:json_writer",
        "//export/diff:change",
        "//export/frames:frame_tree",
        "//third_party:zlib",
    ],
)

unit(
    name = "viewer_page",
    deps = [
        ":document",
        ":page_data",
        "//export/diff:comparison",
    ],
)

unit(
    name = "index_page",
    deps = [
        ":document",
        "//export/report:summary",
        "//export/report:target_state",
    ],
)
