#pragma once

#include "engine/tracking/target.h"

namespace profd {

// Keeps state of its own for some targets, as a source of samples does. All calls come on the
// ingest thread.
class TargetObserver {
 public:
  // After an attach or a fork. `parent` is null unless it is a target.
  virtual void OnStart(Target& /*target*/, const Target* /*parent*/) {}
  // OnEnd follows, for `previous`.
  virtual void OnExec(const Target& /*previous*/, Target& /*next*/) {}
  // Its mappings are still there.
  virtual void OnEnd(Target& /*target*/) {}
  // No stored sample needs it any more.
  virtual void OnForget(const Target& /*target*/) {}

  // For samples that do not come through the sampler: records those from before `until`. They are
  // walked through the target's present mappings, so this is called before those change. It is also
  // called after each batch of events, if the target uses the SDK or this says so.
  virtual void CatchUp(Target& /*target*/, MonoTime /*until*/) {}
  virtual bool NeedsCatchUp(Target& /*target*/) const { return false; }

  // Whether it keeps stacks that are older than any in a store, which need the code of their time.
  virtual bool KeepsOldStacks(const Target& /*target*/) const { return false; }

 protected:
  ~TargetObserver() = default;
};

}  // namespace profd
