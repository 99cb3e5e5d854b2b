#include "runtimes/jvm/jvm_instance.h"

#include <absl/strings/str_cat.h>

#include "runtimes/library_exports.h"

namespace profd::jvm {
namespace {

VmExports ExportsOf(ProgramAccess& program) {
  const LibraryExports library(program.OpenAccess(), kLibrary);
  return FindVmExports([&](std::string_view symbol) { return library.Find(symbol); });
}

}  // namespace

JvmInstance::JvmInstance(ProgramAccess& program)
    : program_(program), memory_(program.memory()), vm_(ExportsOf(program), memory_) {}

bool JvmInstance::Tag(const SampleEvent& sample, SampleContext& context) {
  if (!thread_names_ && vm_.layout() != nullptr) thread_names_.emplace(program_, *vm_.layout());
  if (thread_names_) {
    thread_names_->Complete(sample.origin.tid, sample.origin.time, context.thread_name);
  }
  return true;
}

std::string JvmInstance::DescribeFrames() const {
  if (!vm_.refusal().empty()) return "";
  const Layout* layout = vm_.layout();
  if (layout == nullptr) return "Java methods and lines, once it runs any";
  return absl::StrCat("Java ", layout->version, " methods and lines",
                      layout->describes_all_code
                          ? ""
                          : "; a compiled method's self time includes what is inlined into it");
}

std::vector<std::string> JvmInstance::Advice() const {
  if (const std::string refusal = vm_.refusal(); !refusal.empty()) {
    if (has_ended_) return {"profd could not read this JVM's methods, because " + refusal + "."};
    return {absl::StrCat("profd cannot read this JVM's methods, because ", refusal,
                         "; for their names, start it with `-XX:+PreserveFramePointer` and run "
                         "`jcmd ",
                         program_.pid(), " Compiler.perfmap` before a fetch.")};
  }
  if (!vm_.table()->is_full()) return {};
  return {
      "The JVM has run more methods than profd keeps names for, so new ones are shown as "
      "[Unknown Method]. Detach and attach again to start afresh."};
}

}  // namespace profd::jvm
