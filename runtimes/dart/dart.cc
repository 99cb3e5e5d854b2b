#include <array>

#include "runtimes/dart/image/names.h"
#include "runtimes/dart/image/snapshot.h"
#include "runtimes/dart/images.h"
#include "runtimes/runtime.h"

namespace profd {
namespace {

constexpr std::string_view kDartTag = "Dart";

// The functions in which the VM itself sets each tag.
constexpr auto kTags = std::to_array<PrefixRule>({
    {"dart::Heap::CollectNewSpaceGarbage", tag::kGcNewSpace},
    {"dart::Heap::CollectOldSpaceGarbage", tag::kGcOldSpace},
    {"dart::Heap::StartConcurrentMarking", tag::kGcOldSpace},
    {"dart::Compiler::CompileOptimizedFunction", tag::kCompileOptimized},
    {"dart::Compiler::CompileFunction", tag::kCompileUnoptimized},
    {"dart::Compiler::EnsureUnoptimizedCode", tag::kCompileUnoptimized},
    {"dart::bin::EventHandlerImplementation::Poll", tag::kEmbedder},
});

// For when the entry that a stub has called has no name.
constexpr auto kCallingStubs = std::to_array<PrefixRule>({
    {"stub CallToRuntime", tag::kRuntime},
    {"stub CallBootstrapNative", tag::kNative},
    {"stub CallNoScopeNative", tag::kNative},
    {"stub CallAutoScopeNative", tag::kNative},
});

// Every thread of the pool is named "DartWorker", and takes any task.
constexpr auto kTasks = std::to_array<PrefixRule>({
    {"dart::MessageHandler::", task::kMutator},
    {"dart::BackgroundCompiler::", task::kCompiler},
    {"dart::ConcurrentMarkTask::", task::kMarker},
    {"dart::ParallelMarkTask::", task::kMarker},
    {"dart::ConcurrentSweeperTask::", task::kSweeper},
    {"dart::ParallelSweepTask::", task::kSweeper},
    {"dart::ScavengerTask::", task::kScavenger},
});

ManagedName ToManaged(dart::CodeName name) {
  using Tier = JitCode::Tier;
  const Tier compiled = name.is_optimized ? Tier::kOptimized : Tier::kUnoptimized;
  return {.function = std::move(name.function),
          .file = std::move(name.library),
          .tier = name.is_stub ? Tier::kStub : compiled};
}

class Dart final : public Runtime {
 public:
  std::string_view name() const override { return "dart"; }

  bool IsHostedBy(const ObjectFile& file) const override { return dart::IsVm(file); }

  std::unique_ptr<RuntimeImage> Probe(
      const std::shared_ptr<const ObjectFile>& file) const override {
    if (IsHostedBy(*file)) return std::make_unique<dart::VmImage>(*this, file);
    return dart::IsSnapshot(*file) ? std::make_unique<dart::SnapshotImage>(file) : nullptr;
  }

  ManagedName ReadName(std::string_view published) const override {
    return ToManaged(dart::ReadJitName(published));
  }

  std::optional<ManagedName> ReadSymbol(const ObjectFile& file,
                                        std::string_view symbol) const override {
    if (!dart::IsSnapshot(file)) return std::nullopt;
    return ToManaged(dart::ReadSnapshotName(symbol));
  }

  std::optional<VmTag> TagOf(const StackFrame& frame, const StackFrame* callee) const override {
    if (frame.kind == StackFrame::Kind::kNative) return TagOfNative(frame.function);
    if (callee == nullptr) return VmTag{kDartTag};
    // Dart code reaches other native code without a stub through FFI.
    const std::string_view tag = MatchPrefix(kCallingStubs, frame.function);
    return VmTag{tag.empty() ? tag::kNative : tag};
  }

  std::string_view TaskOfFrame(const StackFrame& frame) const override {
    return MatchPrefix(kTasks, frame.function);
  }

  std::vector<std::string_view> option_variables() const override { return {"DART_VM_OPTIONS"}; }

  std::vector<std::string> Advise(const RuntimeEvidence& evidence) const override {
    if (evidence.publishes() || !evidence.ran_generated_code) return {};
    return {
        "Dart publishes no names for the code that it compiles. Start it as "
        "`dart --generate-perf-events-symbols run FILE`."};
  }

 private:
  static std::optional<VmTag> TagOfNative(std::string_view function) {
    if (const std::string_view tag = MatchPrefix(kTags, function); !tag.empty()) return VmTag{tag};
    const dart::Entry entry = dart::EntryOf(function);
    if (entry.name.empty()) return std::nullopt;
    return VmTag{entry.is_native ? tag::kNative : tag::kRuntime, std::string(entry.name)};
  }
};

PROFD_RUNTIME(Dart);

}  // namespace
}  // namespace profd
