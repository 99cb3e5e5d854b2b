#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <memory>
#include <string>
#include <vector>

#include "collector/events.h"
#include "daemon/account/cpu_audit.h"
#include "daemon/targets/dart_link.h"
#include "daemon/targets/held_files.h"
#include "daemon/targets/identity.h"
#include "daemon/targets/mapping_loader.h"
#include "daemon/targets/runtime_link.h"
#include "daemon/targets/sdk_link.h"
#include "daemon/targets/share.h"
#include "profile/store/segment.h"
#include "symbolizer/stale_mappings.h"

namespace profd {

// What a fetch or a status needs to know of a target, apart from its code.
struct TargetFacts {
  enum class State { kRunning, kExited, kReplacedByExec, kDetached };
  // The values are those of profd.v1.TagSource.
  enum class TagSource { kStack, kSdk, kVm };

  ProcessKey key = 0;
  pid_t pid = 0;
  // The attached process that it descends from, or its own pid.
  pid_t root_pid = 0;
  // As in profd.v1.Process.
  std::vector<pid_t> ancestors;
  // Whether it was asked for by its own id, and not only taken as a descendant.
  bool is_picked = false;
  bool follows_children = true;
  std::shared_ptr<const Series> series;
  std::string name;
  std::string command_line;
  State state = State::kRunning;
  // While it was sampled.
  TimeRange watched;
  // CPU samples, since the attach or the last clear.
  uint64_t samples = 0;
  uint64_t complete_stacks = 0;
  uint64_t continued_stacks = 0;
  // Of any kind. The clock's zero if there has been none.
  MonoTime last_sample;
  // Set in a view.
  TagSource tag_source = TagSource::kStack;
  // Set in a capture: CPU time without samples or, if it is negative, samples without CPU time.
  Duration cpu_gap{};
  // Sentences for the user.
  std::vector<std::string> advice;
};

// A copy of a target's state, for another thread.
struct TargetView {
  TargetFacts facts;
  AddressSpace space;
  std::shared_ptr<const CodeTimeline> code;
  RuntimeView runtime;
  // May be null.
  std::shared_ptr<const ProcDir> dir;
  // When this program began, which may be before it was watched.
  MonoTime started;
};

// The services that all targets use.
struct TargetServices {
  Sampler& sampler;
  const bool may_inject;
  Shares shares;
  MappingLoader mappings;
  MapPoller code_maps;
  ExitAlarm exit_alarm;
  ProcessKey last_key = 0;

  ProcessKey NewKey() { return ++last_key; }
};

// One program in one process: from an attach, a fork or an exec, to the next exec or the end.
// Owned by the ingest thread.
class Target {
 public:
  // A process that is already running. It joins the series of `parent`, if that is not null. Call
  // StartWatching next.
  Target(TargetServices& services, std::shared_ptr<Share> share, ProcDir dir, const Target* parent);
  absl::Status StartWatching();

  // What is done `in_haste` takes no look at /proc or at a file, and leaves the rest to a repair.
  std::unique_ptr<Target> Fork(const EventOrigin& parent, const EventOrigin& child, bool in_haste);
  // Returns the new program. The caller ends this one.
  std::unique_ptr<Target> Exec(MonoTime time, std::string_view name, bool in_haste);
  void End(TargetFacts::State state, MonoTime time);
  void Map(const MapsEntry& entry, Moment when, bool in_haste);

  void Pick() { facts_.is_picked = true; }
  void set_follows_children(bool follows) { facts_.follows_children = follows; }
  // Its family has turned out to descend from `parent`.
  void AddAncestor(const TargetFacts& parent);
  // A server's workers rewrite their command lines, and no event tells of that. This reads it again
  // if the process has run, and its share has the time.
  void RefreshTitle();

  // Takes its mappings from /proc, for when events have not told of them.
  absl::Status ReadProc();
  // Whether some mapping is missing that ReadProc may yet find, or may have been moved.
  bool needs_repair() const {
    return needs_repair_ || (space_.has_generated_code() && move_checks_.is_due());
  }
  // A walk went no further than this leaf. It may lie in code that mremap has moved unannounced.
  void NoteLoneLeaf(VirtualAddress pc) { needs_repair_ |= !space_.Covers(pc); }

  void StartThread(pid_t creator, pid_t tid);
  void NameThread(pid_t tid, std::string_view name);
  void ForgetThread(pid_t tid);
  // The thread's context as of its last sample, to be brought up to date.
  SampleContext& ContextOf(pid_t tid);
  SampleContext ContextOfUnknownThread() const;

  // Brings the context's tags and task up to the sample. False if any was lost.
  bool Tag(SampleContext& context, const SampleEvent& sample);
  // Takes in what it has published through the SDK. To be called after each batch of events.
  void PollSdk();

  // False for a sample from inside exec, which has the old program's registers.
  bool OwnsRegisters(const SampleEvent& sample);
  // For samples of every kind.
  void NoteSample(MonoTime time, bool ran_generated_code);
  void CountCpuSample(WalkEnd end, bool continued);
  void ResetCounts();
  void Advise(std::string sentence);

  // Forgets code that was gone by `time`, which no stored sample precedes.
  void ForgetBefore(MonoTime time);
  // Gives up the files that it has unmapped. To be called about once a second while it runs.
  void ReviewFiles();

  const TargetFacts& facts() const { return facts_; }
  // Empty if only privilege reaches it. It reads /proc.
  std::optional<Owner> CheckOwner() { return identity_.CheckOwner(dir()); }
  const std::shared_ptr<Share>& share() const { return share_; }
  // It passes on to the process's next program.
  const std::shared_ptr<CpuAccount>& cpu_account() const { return cpu_account_; }
  void set_cpu_account(std::shared_ptr<CpuAccount> account) { cpu_account_ = std::move(account); }
  bool expects_sdk() const { return sdk_.in_use(); }
  // Null unless it uses the SDK.
  SdkFollower* sdk() { return sdk_.follower(); }
  const DartLink& dart() const { return dart_; }
  const RuntimeLink& runtime() const { return runtime_; }
  AddressSpace& space() { return space_; }
  const std::shared_ptr<CodeTimeline>& code() const { return code_; }
  // Null once the process has gone. Most children never need it, so it is opened late.
  const ProcDir* dir() { return Access().dir.get(); }
  std::shared_ptr<const ProcDir> shared_dir() { return Access().dir; }
  TargetView View() const;

 private:
  Target(const Target& origin, ProcessKey key, Identity identity, std::shared_ptr<Share> share,
         pid_t pid, MonoTime time);

  const ProcessAccess& Access();
  void ReadCommandLine();
  RuntimeLink::Program AsProgram();
  MonoTime TimeOfChange(MonoTime earliest);
  bool HasRoomForMapping() const;
  void NoteProblem(const absl::Status& problem, MappingLoader::Reach reach);
  void NoteHaste();

  TargetServices& services_;
  const std::shared_ptr<Share> share_;
  Claim process_claim_{share_, Resource::kProcesses};
  Claim mapping_claim_{share_, Resource::kMappingBytes};
  TargetFacts facts_;
  Identity identity_;
  std::shared_ptr<CpuAccount> cpu_account_;
  // When this program began, which may be before it was watched.
  MonoTime started_;
  ProcessAccess access_;
  bool access_is_current_ = false;
  AddressSpace space_;
  HeldFiles files_;
  MoveCheckPace move_checks_;
  std::shared_ptr<CodeTimeline> code_;
  RuntimeLink runtime_{services_.code_maps, services_.may_inject};
  SdkLink sdk_{facts_.watched.from};
  DartLink dart_{services_.sampler, facts_.pid};
  absl::node_hash_map<pid_t, SampleContext> threads_;
  MonoTime last_change_;
  Duration cpu_time_at_title_{};
  bool in_exec_ = false;
  bool has_vdso_ = false;
  bool needs_repair_ = false;
};

using TargetsByPid = absl::flat_hash_map<pid_t, std::unique_ptr<Target>>;

}  // namespace profd
