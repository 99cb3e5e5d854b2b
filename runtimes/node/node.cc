#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.h"
#include "runtimes/runtime.h"

namespace profd {
namespace {

using Tier = JitCode::Tier;

constexpr std::string_view kBuiltin = "Builtin:";
constexpr std::string_view kBuiltinSymbol = "Builtins_";
constexpr std::string_view kEngine = "v8::internal::";

// What stands before a function's name. All but the first three are from before node 20.
constexpr auto kFunctionKinds = std::to_array<std::string_view>(
    {"JS:", "Eval:", "Script:", "LazyCompile:", "Function:", "InterpretedFunction:"});

// InterpreterEntryTrampoline is not among them: it stands for an interpreted function.
constexpr auto kTrampolines = std::to_array<std::string_view>({
    "JSEntry",
    "JSConstructEntry",
    "JSRunMicrotasksEntry",
    "RunMicrotasksTrampoline",
    "CEntry_",
    "AdaptorWithBuiltinExitFrame",
    "CallApiCallback",
    "Call_",
    "CallFunction_",
    "InterpreterPush",
});

// These follow kEngine. Collector threads start at the ones that end in Run.
constexpr auto kEngineTags = std::to_array<PrefixRule>({
    {"Heap::Scavenge", tag::kGcNewSpace},
    {"Heap::MinorMark", tag::kGcNewSpace},
    {"Scavenger", tag::kGcNewSpace},
    {"MinorMark", tag::kGcNewSpace},
    {"Heap::MarkCompact", tag::kGcOldSpace},
    {"MarkCompactCollector::", tag::kGcOldSpace},
    {"IncrementalMarking::Step", tag::kGcOldSpace},
    {"IncrementalMarking::Start", tag::kGcOldSpace},
    {"ConcurrentMarking::", tag::kGcOldSpace},
    {"Sweeper::SweeperJob::Run", tag::kGcOldSpace},
    {"Sweeper::MajorSweeperJob::Run", tag::kGcOldSpace},
    {"PageEvacuationJob::Run", tag::kGcOldSpace},
    {"PointersUpdatingJob::Run", tag::kGcOldSpace},
    {"compiler::", tag::kCompileOptimized},
    {"maglev::", tag::kCompileOptimized},
    {"OptimizedCompilationJob::", tag::kCompileOptimized},
    {"OptimizingCompileDispatcher::", tag::kCompileOptimized},
    {"Compiler::CompileOptimized", tag::kCompileOptimized},
    {"Compiler::FinalizeTurbofan", tag::kCompileOptimized},
    {"Compiler::", tag::kCompileUnoptimized},
    {"baseline::", tag::kCompileUnoptimized},
    {"BackgroundCompileTask::", tag::kCompileUnoptimized},
    {"RegExp::Compile", tag::kCompileUnoptimized},
    {"RegExpImpl::Compile", tag::kCompileUnoptimized},
});

// The platform's threads share one name, and take any job.
constexpr auto kEngineTasks = std::to_array<PrefixRule>({
    {"OptimizingCompileDispatcher::", task::kCompiler},
    {"OptimizedCompilationJob::", task::kCompiler},
    {"BackgroundCompileTask::", task::kCompiler},
    {"maglev::", task::kCompiler},
    {"baseline::Concurrent", task::kCompiler},
    {"wasm::ExecuteCompilationUnits", task::kCompiler},
    {"ConcurrentMarking::", task::kMarker},
    {"Sweeper::", task::kSweeper},
    {"ArrayBufferSweeper::", task::kSweeper},
    {"Scavenger", task::kScavenger},
});

// Removes a final ":NUMBER".
std::optional<uint32_t> TakeLastNumber(std::string_view& text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  uint32_t number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + colon + 1, end, number);
  if (error != std::errc() || stop != end) return std::nullopt;
  text = text.substr(0, colon);
  return number;
}

// Both a function's name and a path may hold spaces.
size_t SpaceBeforeFile(std::string_view text) {
  const size_t known = std::min({text.find(" /"), text.find(" file://"), text.find(" node:")});
  return known != std::string_view::npos ? known : text.rfind(' ');
}

// Removes the mark before a function's name. An 'o' is for code that a running loop enters, and a
// quote for code that suits only one closure. Only optimized code has either.
Tier TakeTier(std::string_view& text) {
  for (const std::string_view mark : {"~", "^", "*'", "+'", "*", "+", "o*'", "o+'", "o*", "o+"}) {
    if (!text.starts_with(mark)) continue;
    text.remove_prefix(mark.size());
    return mark == "~" || mark == "^" ? Tier::kUnoptimized : Tier::kOptimized;
  }
  return Tier::kUnknown;
}

// "*name file:line:column", where the mark gives the tier.
ManagedName ReadFunction(std::string_view text) {
  ManagedName name{.tier = TakeTier(text)};
  if (name.tier == Tier::kUnknown && (text.ends_with("-turbofan") || text.ends_with("-liftoff"))) {
    // WebAssembly: "name-index-compiler".
    name.tier = text.ends_with("-liftoff") ? Tier::kUnoptimized : Tier::kOptimized;
    text = text.substr(0, text.rfind('-'));
  }
  std::string_view rest = text;
  const std::optional<uint32_t> last = TakeLastNumber(rest);
  const std::optional<uint32_t> before_last = TakeLastNumber(rest);
  if (const size_t space = SpaceBeforeFile(rest); last && space != std::string_view::npos) {
    std::string_view file = rest.substr(space + 1);
    if (file.starts_with("file:///")) file.remove_prefix(std::string_view("file://").size());
    name.file = file;
    name.line = before_last.value_or(*last);
    text = rest.substr(0, space);
  }
  name.function = text.empty() ? "(anonymous)" : text;
  return name;
}

// From node 24 on: "RegExp.> src: 'a+b' flags: 'i'", with '<' or '>' for the width of characters.
std::string ReadRegExp(std::string_view text) {
  constexpr std::string_view kSource = " src: '";
  const size_t start = text.find(kSource);
  const size_t end = text.rfind("' flags: '");
  if (start == std::string_view::npos || end == std::string_view::npos ||
      end < start + kSource.size()) {
    return std::string(text);
  }
  return "RegExp:" + std::string(text.substr(0, end).substr(start + kSource.size()));
}

ManagedName ReadBuiltin(std::string_view builtin) {
  // A function jumps there to return, and leaves no address of its own on the stack.
  if (builtin == "BaselineLeaveFrame") {
    return {.function = "[Unknown Function] returning", .tier = Tier::kStub};
  }
  return {
      .function = std::string(kBuiltin) + std::string(builtin),
      .tier = Tier::kStub,
      .invisible = builtin == "BaselineOutOfLinePrologue" || StartsWithAny(kTrampolines, builtin)};
}

std::string_view InEngine(std::string_view function) {
  return function.starts_with(kEngine) ? function.substr(kEngine.size()) : std::string_view();
}

class Node final : public Runtime {
 public:
  std::string_view name() const override { return "node"; }

  // Programs that embed it, or were packed with it, have other names.
  bool IsHostedBy(const ObjectFile& file) const override {
    const std::string_view base = BaseName(file.path());
    return (base.starts_with("libnode.") || base.find(".so") == std::string_view::npos) &&
           HasDynamicSymbol(file, "_ZN4node5StartEiPPc");
  }

  ManagedName ReadName(std::string_view published) const override {
    const std::string_view rest = published.substr(published.find(':') + 1);
    if (StartsWithAny(kFunctionKinds, published)) return ReadFunction(rest);
    if (published.starts_with(kBuiltin)) return ReadBuiltin(rest);
    if (published.starts_with("RegExp.")) return {.function = ReadRegExp(published)};
    const bool is_stub = published.starts_with("BytecodeHandler:") ||
                         published.starts_with("Stub:") || published.starts_with("Handler:");
    return {.function = std::string(published), .tier = is_stub ? Tier::kStub : Tier::kUnknown};
  }

  std::optional<ManagedName> ReadSymbol(const ObjectFile& /*file*/,
                                        std::string_view symbol) const override {
    if (!symbol.starts_with(kBuiltinSymbol)) return std::nullopt;
    return ReadBuiltin(symbol.substr(kBuiltinSymbol.size()));
  }

  std::optional<VmTag> TagOf(const StackFrame& frame, const StackFrame* callee) const override {
    if (frame.kind != StackFrame::Kind::kNative) {
      return callee == nullptr ? VmTag{tag::kManaged} : TagOfCall(callee->function);
    }
    const std::string_view engine = InEngine(frame.function);
    if (const std::string_view tag = MatchPrefix(kEngineTags, engine); !tag.empty()) {
      return VmTag{tag};
    }
    if (engine.starts_with("Runtime_")) return TagOfCall(frame.function);
    // It calls bindings for code that has not been optimized.
    if (engine.starts_with("FunctionCallbackArguments::Call") && callee != nullptr) {
      return TagOfCall(callee->function);
    }
    if (frame.function == "uv_run" || frame.function.starts_with("node::Start(")) {
      return VmTag{tag::kEmbedder};
    }
    return std::nullopt;
  }

  std::string_view TaskOfFrame(const StackFrame& frame) const override {
    if (frame.function.starts_with("node::worker::Worker::Run")) return task::kMutator;
    return MatchPrefix(kEngineTasks, InEngine(frame.function));
  }

  bool has_out_of_line_prologue() const override { return true; }

  std::vector<std::string_view> option_variables() const override { return {"NODE_OPTIONS"}; }

  std::vector<std::string> Advise(const RuntimeEvidence& evidence) const override {
    if (!evidence.publishes()) {
      return {
          "node publishes no names for JavaScript functions. Start it with `--perf-basic-prof "
          "--interpreted-frames-native-stack`, on its command line or in NODE_OPTIONS."};
    }
    // Setting process.title overwrites the command line.
    if (evidence.HasOption("--perf-") && !evidence.HasOption("--interpreted-frames-native-stack")) {
      return {
          "Interpreted functions show as Builtin:InterpreterEntryTrampoline. To name them, start "
          "node with `--interpreted-frames-native-stack` too."};
    }
    return {};
  }

 private:
  // For the native function that managed code has called.
  static VmTag TagOfCall(std::string_view function) {
    const std::string_view entry = WithoutParameters(function);
    const std::string_view engine = InEngine(entry);
    if (engine.empty()) return {tag::kNative, std::string(entry)};
    return {tag::kRuntime, std::string(engine.substr(engine.starts_with("Runtime_") ? 8 : 0))};
  }
};

PROFD_RUNTIME(Node);

}  // namespace
}  // namespace profd
