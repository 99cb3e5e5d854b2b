#include <absl/strings/str_cat.h>

#include <array>

#include "base/text.h"
#include "runtimes/jvm/map_schedule.h"
#include "runtimes/runtime.h"

namespace profd {
namespace {

constexpr std::string_view kLibrary = "libjvm.so";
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

class Jvm final : public Runtime {
 public:
  std::string_view name() const override { return "jvm"; }

  // OpenJ9 has a library of the same name.
  bool IsHostedBy(const ObjectFile& file) const override {
    return BaseName(file.path()) == kLibrary && HasDynamicSymbol(file, "gHotSpotVMStructs");
  }

  // A method is "RESULT CLASS.NAME(PARAMETERS)". The map does not say which compiler made it.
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

  std::unique_ptr<MapWriter> NewMapWriter() const override {
    return std::make_unique<JvmMapSchedule>();
  }

  std::vector<std::string_view> option_variables() const override {
    return {"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"};
  }

  std::vector<std::string> Advise(const RuntimeEvidence& evidence) const override {
    std::vector<std::string> advice;
    if (!evidence.map_refusal.empty() && evidence.ran_generated_code) {
      advice.push_back(absl::StrCat(
          "profd has not had the JVM write its map, because ", evidence.map_refusal, ". ",
          evidence.publishes() ? "To refresh" : "To get", " the names of Java methods, run `jcmd ",
          evidence.pid, " Compiler.perfmap` and fetch again."));
    }
    if (evidence.LacksOption(kFramePointerFlag)) {
      advice.emplace_back(
          "The JVM keeps no frame pointers, so some Java stacks may be truncated. Start it with "
          "`-XX:+PreserveFramePointer`, on its command line or in JAVA_TOOL_OPTIONS.");
    }
    return advice;
  }
};

PROFD_RUNTIME(Jvm);

}  // namespace
}  // namespace profd
