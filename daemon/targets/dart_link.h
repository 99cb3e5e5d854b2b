#pragma once

#include <memory>
#include <string>
#include <vector>

#include "collector/sampler.h"
#include "profile/store/segment.h"
#include "symbolizer/address_space.h"

namespace profd {

// Finds out whether one program is a Dart VM, and then gives its samples their exact tags for as
// long as what is read keeps making sense. Owned by the ingest thread.
class DartLink {
 public:
  DartLink(Sampler& sampler, pid_t pid) : sampler_(sampler), pid_(pid) {}

  // To be called with each of its mappings.
  void Notice(const Mapping& mapping);
  // Sets the tags that are known, and leaves the others to be inferred. False if one was lost.
  bool Tag(const SampleEvent& sample, const AddressSpace& space, SampleContext& context);
  // The program has ended, or is no longer sampled.
  void Finish();

  bool is_dart() const { return vm_.module != nullptr; }
  // The compiled program that it runs. Its module is null for JIT code.
  const Mapping& snapshot() const { return snapshot_; }
  bool has_exact_tags() const { return state_.ok(); }
  std::vector<std::string> Advice() const;

 private:
  bool lacks_tags() const;
  absl::Status Start();
  // For a sample in Dart code, where it is known what the words must be.
  void Validate(const SampleEvent& sample, bool has_user_tag);
  void SetVmTag(uint64_t word, SampleContext& context) const;

  Sampler& sampler_;
  const pid_t pid_;
  Mapping vm_;
  Mapping snapshot_;
  // OK while tags are read. UNAVAILABLE while another mapping may change that.
  absl::Status state_ = absl::UnavailableError("");
  bool confirmed_ = false;
  // Rises with each check that fails, and falls with each that passes.
  int doubt_ = 0;
};

}  // namespace profd
