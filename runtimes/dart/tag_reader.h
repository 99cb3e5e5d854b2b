#pragma once

#include <string>
#include <vector>

#include "runtimes/dart/image/vm.h"
#include "runtimes/dart/thread_words.h"
#include "runtimes/instance.h"

namespace profd::dart {

// Gives one program's samples the tags that its VM keeps, for as long as what is read makes sense.
class VmTagReader {
 public:
  VmTagReader(ProgramAccess& program, const Vm& vm) : program_(program), vm_(vm) {}

  // To be called once the VM is mapped, and again once a snapshot is, which may tell the layout.
  void TryStart(uint64_t vm_bias, const Module* snapshot);
  void Stop();

  // These are as in RuntimeInstance.
  bool Tag(const SampleEvent& sample, SampleContext& context);
  bool is_reading() const { return state_.ok(); }
  std::vector<std::string> Advice() const;

 private:
  absl::Status Start();
  bool IsMissingTags() const;
  bool InDartCode(const SampleEvent& sample) const;
  // For a sample in Dart code, where it is known what the words must be.
  void Validate(bool holds);
  void SetVmTag(uint64_t word, SampleContext& context) const;

  ProgramAccess& program_;
  const Vm& vm_;
  uint64_t vm_bias_ = 0;
  // Null for JIT code.
  const Module* snapshot_ = nullptr;
  // OK while tags are read. UNAVAILABLE while another mapping may change that.
  absl::Status state_ = absl::UnavailableError("");
  bool confirmed_ = false;
  // Rises with each check that fails, and falls with each that passes.
  int doubt_ = 0;
};

}  // namespace profd::dart
