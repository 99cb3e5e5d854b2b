#include <array>

#include "runtimes/python/image.h"

namespace profd {
namespace {

constexpr std::string_view kPrefix = "py::";

constexpr auto kTags = std::to_array<PrefixRule>({
    // The one collector walks young and old objects in the same functions.
    {"gc_collect_main", "GC"},
    {"_PyGC_Collect", "GC"},
    {"_Py_RunGC", "GC"},
    {"_PyAST_Compile", tag::kCompileUnoptimized},
    {"_PyPegen_run_parser", tag::kCompileUnoptimized},
    {"_PyParser_AST", tag::kCompileUnoptimized},
});

// Through these, the interpreter calls functions and methods that are written in C.
constexpr auto kCallsIntoC = std::to_array<std::string_view>(
    {"cfunction_vectorcall", "cfunction_call", "method_vectorcall_"});

// The interpreter's own helpers, which are not what a program has asked to call.
bool IsHelper(const StackFrame& frame) {
  return frame.function.starts_with("_Py") || frame.function.starts_with("Py");
}

class Python final : public Runtime {
 public:
  std::string_view name() const override { return "python"; }

  std::unique_ptr<RuntimeImage> Probe(
      const std::shared_ptr<const ObjectFile>& file) const override {
    return python::Image::Probe(*this, file);
  }

  // "py::NAME:FILE". The code is a trampoline of the function's own, which calls the interpreter.
  ManagedName ReadName(std::string_view published) const override {
    if (!published.starts_with(kPrefix)) return {.function = std::string(published)};
    published.remove_prefix(kPrefix.size());
    const size_t colon = published.find(':');
    return {.function = std::string(published.substr(0, colon)),
            .file = std::string(colon == std::string_view::npos ? "" : published.substr(colon + 1)),
            .tier = JitCode::Tier::kUnoptimized};
  }

  bool IsTrampoline(std::string_view function) const override {
    return function == "py_trampoline_evaluator";
  }

  // Running bytecode, with all that the interpreter does for it, counts as Managed.
  std::optional<VmTag> TagOf(const StackFrame& frame, const StackFrame* callee) const override {
    if (frame.kind != StackFrame::Kind::kNative) return VmTag{tag::kManaged};
    if (!python::IsInterpreterAlone(frame.module)) return std::nullopt;
    if (const std::string_view tag = MatchPrefix(kTags, frame.function); !tag.empty()) {
      return VmTag{tag};
    }
    if (frame.function.starts_with(python::kBuiltinPrefix)) {
      return VmTag{tag::kNative, std::string(frame.function)};
    }
    if (callee != nullptr && !IsHelper(*callee) && !IsSystemLibrary(callee->module) &&
        (!python::IsInterpreterAlone(callee->module) ||
         StartsWithAny(kCallsIntoC, frame.function))) {
      return VmTag{tag::kNative, std::string(WithoutParameters(callee->function))};
    }
    if (frame.function == "_PyEval_EvalFrameDefault") return VmTag{tag::kManaged};
    return std::nullopt;
  }

  std::string_view TaskOfFrame(const StackFrame& frame) const override {
    return frame.function == "_PyEval_EvalFrameDefault" ? task::kMutator : std::string_view();
  }

  // Before 3.13, the trampolines have none.
  bool KeepsFramePointers(const RuntimeEvidence& /*evidence*/) const override { return false; }

  std::string DescribeNames(const RuntimeEvidence& evidence) const override {
    const bool adds_map =
        evidence.publishes() && evidence.frames_read.ends_with(python::kOnlyBlocked);
    return Runtime::DescribeNames(evidence) + (adds_map ? ", and the functions of -X perf" : "");
  }

 private:
  // The interpreter calls these for its own ends.
  static bool IsSystemLibrary(std::string_view module) {
    return StartsWithAny(std::to_array<std::string_view>({"libc.", "libc-", "libm.", "ld-"}),
                         module);
  }
};

PROFD_RUNTIME(Python);

}  // namespace
}  // namespace profd
