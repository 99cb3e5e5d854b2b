#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <string>
#include <vector>

#include "engine/tracking/runtime/sdk_follower.h"
#include "runtimes/instance.h"

namespace profd {

// Finds out whether one program uses the SDK, and follows it once it does. Owned by the ingest
// thread.
class SdkLink {
 public:
  SdkLink(ProgramAccess& program, const Clock& clock, MonoTime watched_from)
      : program_(program), clock_(clock), next_search_(watched_from + backoff_) {}

  // The program has shown the SDK's memory. The next Poll or Tag opens it.
  void Announce();
  // Its parent used the SDK, so it has tags before it has memory of its own.
  void Inherit();

  // Takes in what it has published. To be called after each batch of events.
  void Poll();
  // Sets the tags and the task of the thread `context.tid`, and leaves empty those that are not
  // set. False if any was lost.
  bool Tag(SampleContext& context, MonoTime time);
  // Takes in the last code, and lets go of the memory.
  void Finish();

  // Whether its tags come from the SDK, even if they cannot be read.
  bool in_use() const { return in_use_; }
  // Null unless its memory is open.
  SdkFollower* follower() { return follower_.get(); }
  std::vector<std::string> Advice() const;

 private:
  void Search();

  ProgramAccess& program_;
  const Clock& clock_;

  std::unique_ptr<SdkFollower> follower_;
  bool in_use_ = false;
  bool announced_ = false;
  // An announcement can be refused or lost, so a program that is sampled is searched now and then.
  Duration backoff_ = std::chrono::seconds(1);
  MonoTime next_search_;
  absl::Status refusal_;
  bool lost_tags_ = false;
  bool missed_objects_ = false;
  uint64_t lost_code_ = 0;
};

}  // namespace profd
