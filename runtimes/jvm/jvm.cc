#include <array>

#include "base/text.h"
#include "runtimes/jvm/jvm_instance.h"
#include "runtimes/runtime.h"

namespace profd {
namespace {

using jvm::kLibrary;

constexpr std::string_view kFramePointerFlag = "-XX:+PreserveFramePointer";

constexpr auto kTrampolines = std::to_array<std::string_view>(
    {"I2C/C2I adapters", "InlineCacheBuffer", "vtable chunks", "MethodHandles adapters"});

// For G1, Parallel, Serial, Z and Shenandoah: their pauses, and the tasks of their workers.
constexpr auto kTags = std::to_array<PrefixRule>({
    {"G1FullGC", tag::kGcOldSpace},
    {"G1FullCollector::", tag::kGcOldSpace},
    {"G1CMConcurrentMarkingTask::", tag::kGcOldSpace},
    {"G1CMRemarkTask::", tag::kGcOldSpace},
    {"G1CMRootRegionScanTask::", tag::kGcOldSpace},
    {"G1ConcurrentMarkThread::", tag::kGcOldSpace},
    {"G1RebuildR", tag::kGcOldSpace},
    {"G1ClearBitMapTask::", tag::kGcOldSpace},
    {"VM_G1Concurrent", tag::kGcOldSpace},
    {"VM_G1Pause", tag::kGcOldSpace},
    {"G1CollectedHeap::do_collection_pause", tag::kGcNewSpace},
    {"G1EvacuateRegions", tag::kGcNewSpace},
    {"G1PrepareEvacuationTask::", tag::kGcNewSpace},
    {"G1MergeHeapRootsTask::", tag::kGcNewSpace},
    {"G1Batched", tag::kGcNewSpace},
    {"G1ConcurrentRefineThread::", tag::kGcNewSpace},
    {"PSParallelCompact::", tag::kGcOldSpace},
    {"MarkFromRootsTask::", tag::kGcOldSpace},
    {"UpdateDensePrefixAndCompactionTask::", tag::kGcOldSpace},
    {"PSScavenge::", tag::kGcNewSpace},
    {"ScavengeRootsTask::", tag::kGcNewSpace},
    {"GenMarkSweep::", tag::kGcOldSpace},
    {"SerialFullGC::", tag::kGcOldSpace},
    {"DefNewGeneration::collect", tag::kGcNewSpace},
    {"ZDriver", tag::kGcOldSpace},
    {"ZTask::", tag::kGcOldSpace},
    {"ShenandoahControlThread::", tag::kGcOldSpace},
    {"ShenandoahConcurrent", tag::kGcOldSpace},
    {"ShenandoahEvacuationTask::", tag::kGcOldSpace},
    {"C2Compiler::compile_method", tag::kCompileOptimized},
    {"Compile::Compile", tag::kCompileOptimized},
    {"JVMCICompiler::compile_method", tag::kCompileOptimized},
    {"Compiler::compile_method", tag::kCompileUnoptimized},
    {"Compilation::Compilation", tag::kCompileUnoptimized},
});

// The kernel keeps 15 characters of a name.
constexpr auto kThreads = std::to_array<PrefixRule>({
    {"C1 Compiler", task::kCompiler},
    {"C2 Compiler", task::kCompiler},
    {"JVMCI", task::kCompiler},
    {"G1 Conc", task::kMarker},
    {"G1 Main Marker", task::kMarker},
    {"ZWorker", task::kMarker},
    {"Shenandoah", task::kMarker},
    {"GC Thread", task::kScavenger},
    {"Sweeper thread", task::kSweeper},
});

class JvmImage final : public RuntimeImage {
 public:
  using RuntimeImage::RuntimeImage;

  std::unique_ptr<RuntimeInstance> Attach(ProgramAccess& program) const override {
    return std::make_unique<jvm::JvmInstance>(program);
  }
};

class Jvm final : public Runtime {
 public:
  std::string_view name() const override { return "jvm"; }

  // OpenJ9 has a library of the same name.
  bool IsHostedBy(const ObjectFile& file) const override {
    return BaseName(file.path()) == kLibrary && HasDynamicSymbol(file, "gHotSpotVMStructs");
  }

  std::unique_ptr<RuntimeImage> Probe(
      const std::shared_ptr<const ObjectFile>& file) const override {
    return IsHostedBy(*file) ? std::make_unique<JvmImage>(this) : nullptr;
  }

  // For a JVM whose memory cannot be read. In its map, a method is "RESULT CLASS.NAME(PARAMETERS)".
  ManagedName ReadName(std::string_view published) const override {
    const std::string_view head = WithoutParameters(published);
    const size_t space = head.find(' ');
    if (head != published && head.find('.', space) != std::string_view::npos) {
      return {.function = std::string(published.substr(space + 1))};
    }
    return {.function = std::string(published),
            .tier = JitCode::Tier::kStub,
            .invisible = StartsWithAny(kTrampolines, published)};
  }

  std::optional<VmTag> TagOf(const StackFrame& frame, const StackFrame* callee) const override {
    if (frame.kind == StackFrame::Kind::kNative) {
      const std::string_view tag =
          frame.module == kLibrary ? MatchPrefix(kTags, frame.function) : std::string_view();
      return tag.empty() ? std::nullopt : std::optional(VmTag{tag});
    }
    if (callee == nullptr) return VmTag{tag::kManaged};
    return VmTag{callee->module == kLibrary ? tag::kRuntime : tag::kNative,
                 std::string(WithoutParameters(callee->function))};
  }

  std::string_view TaskOfThread(std::string_view thread_name) const override {
    return MatchPrefix(kThreads, thread_name);
  }

  bool KeepsFramePointers(const RuntimeEvidence& evidence) const override {
    return evidence.HasOption(kFramePointerFlag) &&
           !evidence.HasOption("-XX:-PreserveFramePointer");
  }

  std::vector<std::string_view> option_variables() const override {
    return {"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"};
  }

  // It needs no flags. Its instance says if it cannot be read.
  std::vector<std::string> Advise(const RuntimeEvidence& /*evidence*/) const override { return {}; }
};

PROFD_RUNTIME(Jvm);

}  // namespace
}  // namespace profd
