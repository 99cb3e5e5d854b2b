#pragma once

#include <absl/container/flat_hash_set.h>

#include "engine/caller.h"
#include "engine/options.h"
#include "engine/sources/cpu/cpu_source.h"

namespace profd {

// Starts and stops the sampling of families: an attached process and its descendants. Owned by the
// ingest thread.
class Attacher {
 public:
  Attacher(const SourceContext& context, CpuSource& cpu)
      : targets_(context.targets), sampler_(context.sampler), cpu_(cpu), host_(targets_.host()) {}

  absl::StatusOr<v1::AttachResponse> Attach(const v1::AttachRequest& request, AttachMode mode,
                                            const Caller& caller);
  absl::Status Detach(pid_t pid);
  void DetachAll();
  // Lets go of the families that have no member left.
  void DetachEnded();

  MonoTime last_attach() const { return last_attach_; }

 private:
  absl::Status CheckMayAttach(const Process& process, const Caller& caller);
  void DetachFamily(pid_t root);

  TargetTable& targets_;
  Sampler& sampler_;
  CpuSource& cpu_;
  const Host& host_;
  absl::flat_hash_set<pid_t> roots_;
  MonoTime last_attach_;
};

}  // namespace profd
