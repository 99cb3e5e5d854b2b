#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "symbolizer/elf/object_file.h"
#include "symbolizer/jit/code_timeline.h"

namespace profd {

// The tags and tasks that runtimes share. A runtime may define further tags.
namespace tag {
inline constexpr std::string_view kManaged = "Managed";
inline constexpr std::string_view kNative = "Native";
inline constexpr std::string_view kRuntime = "Runtime";
inline constexpr std::string_view kVm = "VM";
inline constexpr std::string_view kCompileOptimized = "CompileOptimized";
inline constexpr std::string_view kCompileUnoptimized = "CompileUnoptimized";
inline constexpr std::string_view kGcNewSpace = "GCNewSpace";
inline constexpr std::string_view kGcOldSpace = "GCOldSpace";
inline constexpr std::string_view kEmbedder = "Embedder";
}  // namespace tag

namespace task {
inline constexpr std::string_view kMutator = "mutator";
inline constexpr std::string_view kCompiler = "compiler";
inline constexpr std::string_view kMarker = "marker";
inline constexpr std::string_view kSweeper = "sweeper";
inline constexpr std::string_view kScavenger = "scavenger";
}  // namespace task

// A piece of managed code, as the runtime's programmers know it. Code with the same function, file
// and line is one function, whatever its tier.
struct ManagedName {
  std::string function;
  // Where the function is declared. Empty and 0 if unknown.
  std::string file;
  uint32_t line = 0;
  JitCode::Tier tier = JitCode::Tier::kUnknown;
  // For trampolines, which only pass a call on.
  bool invisible = false;
};

// One function on a stack, inlined or not.
struct StackFrame {
  enum class Kind : uint8_t {
    kNative,
    kManaged,
    kStub,
    // Generated code that nothing names. It has no `function`.
    kUnnamed,
  };

  Kind kind = Kind::kNative;
  // As the profile shows it: demangled if native, and from ReadName or ReadSymbol if not.
  std::string_view function;
  // The base name of its ELF file, if it has one.
  std::string_view module;
};

struct VmTag {
  // Must have static storage.
  std::string_view name;
  // With Native and Runtime, the entry that was called, if known.
  std::string entry;
};

// What profd has seen of a process, for advice on how to start it.
struct RuntimeEvidence {
  // Its command line, and then the values of the runtime's option variables, joined by spaces.
  // Empty if the process had gone before they could be read.
  std::string options;
  // Whether a perf map or a jitdump has named any code.
  bool has_perf_map = false;
  bool has_jitdump = false;
  // Whether a sample has run through generated code, named or not.
  bool ran_generated_code = false;

  bool publishes() const { return has_perf_map || has_jitdump; }
  // Whether `options` holds `option`, taking '_' and '-' as the same.
  bool HasOption(std::string_view option) const;
  bool LacksOption(std::string_view option) const { return !options.empty() && !HasOption(option); }
};

// All that profd knows of one language runtime. An implementation has no state, is called from any
// thread, and treats every name as untrusted. To add one, put a file in this folder that ends with
// PROFD_RUNTIME(ItsClass).
class Runtime {
 public:
  // As `status` shows it: "node".
  virtual std::string_view name() const = 0;

  // Whether a process that maps this file hosts the runtime. Asked once for each file, on the
  // ingest thread, so it must be quick. The first of a process's files to match decides.
  virtual bool IsHostedBy(const ObjectFile& file) const = 0;

  // Takes apart a name from a perf map or a jitdump.
  virtual ManagedName ReadName(std::string_view published) const = 0;

  // For managed code that an ELF file holds, such as a snapshot compiled ahead of time. Empty for
  // native code. Asked first with a region's symbol, which decides its kind and tier, and then with
  // the name of each function that the debug information finds there. Its files and lines are kept.
  virtual std::optional<ManagedName> ReadSymbol(const ObjectFile& /*file*/,
                                                std::string_view /*symbol*/) const {
    return std::nullopt;
  }

  // Whether a native function only passes a call on, and is to be left out of profiles.
  virtual bool IsTrampoline(std::string_view /*function*/) const { return false; }

  // Asked for each frame of a sample that has no exact tag, from the leaf, until one answers.
  // `callee` is the frame that was asked before, and null for the leaf. This is also where a
  // runtime gives managed code its own name for the Managed tag.
  virtual std::optional<VmTag> TagOf(const StackFrame& frame, const StackFrame* callee) const = 0;
  // For a stack in which no frame answers.
  virtual std::string_view default_tag() const { return tag::kVm; }

  // A thread's task comes from its name. Failing that, a process's first thread is a mutator, and
  // any other has the task of the outermost frame that has one. Managed code makes it a mutator.
  // Results must have static storage, and are empty for "cannot tell".
  virtual std::string_view TaskOfThread(std::string_view /*thread_name*/) const { return {}; }
  virtual std::string_view TaskOfFrame(const StackFrame& /*frame*/) const { return {}; }

  // Whether all its generated code links its frames through the frame pointer. If not, each frame's
  // size is worked out from its instructions.
  virtual bool KeepsFramePointers(const RuntimeEvidence& /*evidence*/) const { return true; }
  // Whether its functions may call a stub to build their frames, as V8's baseline code does.
  virtual bool has_out_of_line_prologue() const { return false; }
  // Whether it writes a perf map only when asked to, as HotSpot does.
  virtual bool has_hotspot_attach() const { return false; }

  // The environment variables that may hold its options.
  virtual std::vector<std::string_view> option_variables() const { return {}; }
  // Whole sentences that name the exact flags to add. Empty if nothing is missing.
  virtual std::vector<std::string> Advise(const RuntimeEvidence& evidence) const = 0;

 protected:
  ~Runtime() = default;
};

// The runtime that this file hosts, or null.
const Runtime* DetectRuntime(const ObjectFile& file);

// By its name, or null.
const Runtime* FindRuntime(std::string_view name);

// For the tables of a runtime: functions whose names start with `prefix` mean `value`.
struct PrefixRule {
  std::string_view prefix;
  std::string_view value;
};

// The value of the first rule that matches. Empty if none does.
std::string_view MatchPrefix(std::span<const PrefixRule> rules, std::string_view name);

// The same for a list of prefixes.
bool StartsWithAny(std::span<const std::string_view> prefixes, std::string_view name);

// "a::f(int) const" without its parameters: "a::f".
std::string_view WithoutParameters(std::string_view function);

// Whether the file's dynamic symbol table has this name, defined or not. It reads that table's
// names, so rule out what files you can first.
bool HasDynamicSymbol(const ObjectFile& file, std::string_view symbol);

}  // namespace profd

// The linker gathers these constants into the list that DetectRuntime searches.
#define PROFD_RUNTIME(Class) \
  constexpr Class k##Class;  \
  [[gnu::used, gnu::retain,  \
    gnu::section("profd_runtimes")]] constexpr const Runtime* k##Class##Entry = &k##Class
