#pragma once

#include <functional>
#include <memory>

#include "daemon/targets/map_poller.h"
#include "symbolizer/address_space.h"

namespace profd {

// A copy of what is known of a program's runtime, for another thread.
struct RuntimeView {
  // Null if it is none that profd knows. Any program may publish names all the same.
  const Runtime* kind = nullptr;
  // Null while there has been no reason to look for names.
  std::shared_ptr<CodeFollower> follower;
  // That of the program's first ancestor by fork, whose code it may run. May be null.
  std::shared_ptr<const CodeFollower> ancestor;
  // Only its `options` and `ran_generated_code` are set.
  RuntimeEvidence evidence;
  bool may_inject = true;

  CodeReport Report() const;
  RuntimeEvidence Evidence() const;
};

// Notices which runtime a program hosts, and has its published names followed.
// Owned by the ingest thread.
class RuntimeLink {
 public:
  // What only its Target has. Reaching the process has a cost, so it is done late.
  struct Program {
    std::function<const ProcessAccess&()> access;
    MonoTime started;
    const std::shared_ptr<CodeTimeline>& code;
  };

  RuntimeLink(MapPoller& poller, bool may_inject)
      : poller_(poller), view_{.may_inject = may_inject} {}

  // For a process that was running already.
  void Attach(const Program& program);
  void InheritFrom(const RuntimeLink& parent);
  void Finish(bool program_ended);

  // Returns whether the mapping announces a jitdump, and so holds no code. It `is_old` if it was
  // there at the attach.
  bool NoteJitDump(const MapsEntry& entry, bool is_old, const Program& program);
  void NoteMapping(const Mapping& mapping, const Program& program);
  void NoteSample(MonoTime time, bool ran_generated_code, const Program& program);

  bool keeps_frame_pointers() const { return keeps_frame_pointers_; }
  const RuntimeView& view() const { return view_; }

 private:
  CodeFollower& Follower(const Program& program);

  MapPoller& poller_;
  RuntimeView view_;
  bool keeps_frame_pointers_ = true;
};

}  // namespace profd
