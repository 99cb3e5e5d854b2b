#pragma once

#include <memory>
#include <vector>

#include "engine/tracking/code/map_poller.h"
#include "runtimes/runtime.h"

namespace profd {

// A copy of what is known of a program's runtime, for another thread.
struct RuntimeView {
  // Null if it is none that profd knows. Any program may publish names all the same.
  const Runtime* kind = nullptr;
  // Null while there has been no reason to look for names.
  std::shared_ptr<CodeFollower> follower;
  // That of the program's first ancestor by fork, whose code it may run. May be null.
  std::shared_ptr<const CodeFollower> ancestor;
  // May be null.
  std::shared_ptr<const ManagedFrames> frames;
  // Without what the code files tell.
  RuntimeEvidence evidence;

  CodeReport Report() const;
  RuntimeEvidence Evidence() const;
  // As Runtime::DescribeNames. Empty without a runtime.
  std::string Names() const { return kind != nullptr ? kind->DescribeNames(Evidence()) : ""; }
};

// Notices which runtimes a program hosts, keeps their instances, and has the names that it
// publishes followed. Owned by the ingest thread.
class RuntimeLink {
 public:
  RuntimeLink(ProgramAccess& program, MonoTime started, MapPoller& poller)
      : program_(program), started_(started), poller_(poller) {}

  // For a process that was running already.
  void Attach() { StartFollower().NoteExistingLines(); }
  void InheritFrom(const RuntimeLink& parent);
  void Finish(bool program_ended);

  // Returns whether the mapping announces a jitdump, and so holds no code. It `is_old` if it was
  // there at the attach.
  bool NoteJitDump(const MapsEntry& entry, bool is_old);
  // Before the program's address space has it.
  void NoteMapping(const Mapping& mapping);
  void NoteSample(MonoTime time, bool ran_generated_code);

  // These are as in RuntimeInstance, for all of them together.
  bool Tag(const SampleEvent& sample, SampleContext& context);
  bool has_exact_tags() const;
  void AmendStack(const WalkedStack& stack);
  bool needs_stack_pointers() const;
  std::vector<uint8_t> ProbeBlocked(pid_t tid);
  std::string_view TagOfFutex(VirtualAddress futex);
  FrameStepper* stepper();
  ObjectSampler* objects();
  std::vector<std::string> Advice() const;

  // May be null.
  const ManagedFrames* managed_frames() const { return view_.frames.get(); }
  const Runtime* kind() const { return view_.kind; }
  bool ran_generated_code() const { return view_.evidence.ran_generated_code; }
  bool keeps_frame_pointers() const { return keeps_frame_pointers_; }
  RuntimeView View() const;

 private:
  void Add(std::unique_ptr<RuntimeInstance> instance);
  void NoteImage(const RuntimeImage& image);
  CodeFollower& StartFollower();

  ProgramAccess& program_;
  const MonoTime started_;
  MapPoller& poller_;
  RuntimeView view_;
  // Those whose files this very program has mapped.
  std::vector<const Runtime*> hosted_;
  std::vector<std::unique_ptr<RuntimeInstance>> instances_;
  bool keeps_frame_pointers_ = true;
};

}  // namespace profd
