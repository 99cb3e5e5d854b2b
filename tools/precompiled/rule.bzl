"""A precompiled header, built with the flags of the files that will use it."""

def _library(files):
    context = cc_common.create_compilation_context(headers = depset(files))
    return [CcInfo(compilation_context = context)]

def _precompiled_header(ctx):
    toolchain = ctx.attr._toolchain[cc_common.CcToolchainInfo]
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    flags = cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = "c++-compile",
        variables = cc_common.create_compile_variables(
            feature_configuration = features,
            cc_toolchain = toolchain,
            user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts,
            use_pic = True,
        ),
    )

    # The compiler looks for NAME.h.gch beside NAME.h, and falls back on the header if it is unfit.
    header = ctx.actions.declare_file(ctx.label.name + ".h")
    is_clang = "clang" in toolchain.compiler_executable
    if is_clang:
        flags = flags + ["-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp"]
    compiled = ctx.actions.declare_file(header.basename + ".gch")
    ctx.actions.write(header, '#include "%s"\n' % ctx.files.hdrs[0].path)
    ctx.actions.run(
        executable = cc_common.get_tool_for_action(
            feature_configuration = features,
            action_name = "c++-compile",
        ),
        arguments = flags + ["-iquote", ".", "-x", "c++-header", header.path, "-o", compiled.path],
        inputs = [header] + ctx.files.hdrs,
        outputs = [compiled],
        use_default_shell_env = True,
        # Clang's result names the directory that it was made in, so that must last.
        execution_requirements = {"local": "", "no-cache": ""} if is_clang else {},
        mnemonic = "Precompile",
    )
    return _library([header, compiled] + ctx.files.hdrs)

precompiled_header = rule(
    implementation = _precompiled_header,
    attrs = {
        "hdrs": attr.label_list(allow_files = True, doc = "The header, then those that it includes."),
        "copts": attr.string_list(),
        "_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
)
