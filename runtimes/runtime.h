#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtimes/instance.h"
#include "symbolizer/elf/object_file.h"
#include "symbolizer/frame_namer.h"
#include "symbolizer/jit/code_timeline.h"
#include "symbolizer/module.h"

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
  // What its instance says in DescribeFrames.
  std::string frames_read;

  bool publishes() const { return has_perf_map || has_jitdump; }
  // Whether `options` holds `option`, taking '_' and '-' as the same.
  bool HasOption(std::string_view option) const;
  bool LacksOption(std::string_view option) const { return !options.empty() && !HasOption(option); }
};

class Runtime;

// What a runtime knows of one file, for all the processes that map it. Thread-safe.
class RuntimeImage : public FileExtension {
 public:
  explicit RuntimeImage(const Runtime* hosted = nullptr) : hosted_(hosted) {}

  // The runtime that a process hosts if it maps the file. It may be null.
  const Runtime* hosted() const { return hosted_; }

  // For a process that maps it, unless that has an instance of the hosted runtime already. Null if
  // there is nothing to keep for each process.
  virtual std::unique_ptr<RuntimeInstance> Attach(ProgramAccess& /*program*/) const {
    return nullptr;
  }

  // If the program's heap does not come from malloc: the rest of a sentence that starts with its
  // name, and says what to use.
  virtual std::string_view heap_advice() const { return {}; }

  // Asked of a frame that an instance has marked as plumbing, with the start and the name of its
  // function. If so, the frame is shown after all.
  virtual bool IsShown(FileAddress /*function*/, std::string_view /*name*/) const { return false; }

  UnwindTable::Source unwind_source() const override {
    using Source = UnwindTable::Source;
    return hosted_ != nullptr ? Source::kTablesAndStubs : Source::kTables;
  }

 private:
  const Runtime* const hosted_;
};

// Recognizes a runtime's files. Each folder here has one, and names it with PROFD_RUNTIME.
class RuntimeLoader {
 public:
  // Null for any other file. Asked once for each, on the ingest thread, so it must be quick.
  virtual std::unique_ptr<RuntimeImage> Probe(
      const std::shared_ptr<const ObjectFile>& file) const = 0;

 protected:
  ~RuntimeLoader() = default;
};

// The rules of a runtime that has managed code: its names, tags, tasks and advice. It has no state,
// is called from any thread, and treats every name as untrusted. A process follows the rules of the
// first runtime that it is found to host.
class Runtime : public RuntimeLoader, public FrameNamer {
 public:
  // As `status` shows it.
  virtual std::string_view name() const = 0;

  // Whether a process that maps this file hosts the runtime. A runtime overrides this, or Probe.
  virtual bool IsHostedBy(const ObjectFile& /*file*/) const { return false; }

  std::unique_ptr<RuntimeImage> Probe(
      const std::shared_ptr<const ObjectFile>& file) const override {
    return IsHostedBy(*file) ? std::make_unique<RuntimeImage>(this) : nullptr;
  }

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
  // Whether its functions may call a stub to build their frames.
  virtual bool has_out_of_line_prologue() const { return false; }

  // The environment variables that may hold its options.
  virtual std::vector<std::string_view> option_variables() const { return {}; }
  // Which of the program's functions a profile can name, in a few words.
  virtual std::string DescribeNames(const RuntimeEvidence& evidence) const;
  // Whole sentences that name the exact flags to add. Empty if nothing is missing.
  virtual std::vector<std::string> Advise(const RuntimeEvidence& /*evidence*/) const { return {}; }

 protected:
  ~Runtime() = default;
};

// The images of all runtimes that recognize the file. This is an ExtensionFinder.
FileExtensions ProbeRuntimes(const std::shared_ptr<const ObjectFile>& file);

// The first of the module's images that is an `Image`, or null.
template <typename Image>
const Image* ImageOf(const Module& module) {
  for (const auto& extension : module.extensions()) {
    if (const auto* image = dynamic_cast<const Image*>(extension.get())) return image;
  }
  return nullptr;
}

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

// The linker gathers these constants into the list that ProbeRuntimes asks.
#define PROFD_RUNTIME(Class) \
  constexpr Class k##Class;  \
  [[gnu::used, gnu::retain,  \
    gnu::section("profd_runtimes")]] constexpr const RuntimeLoader* k##Class##Entry = &k##Class
