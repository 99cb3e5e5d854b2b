#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>

#include "engine/accounting/cpu_audit.h"
#include "engine/tracking/identity.h"
#include "engine/tracking/mappings/mapping_tracker.h"
#include "engine/tracking/runtime/runtime_link.h"
#include "engine/tracking/runtime/sdk_link.h"
#include "engine/tracking/thread_table.h"

namespace profd {

// A copy of a target's state, for another thread.
struct TargetView {
  TargetFacts facts;
  AddressSpace space;
  std::shared_ptr<const CodeTimeline> code;
  RuntimeView runtime;
  // May be null.
  std::shared_ptr<const Process> process;
  // When this program began, which may be before it was watched.
  MonoTime started;
};

// Brings what is known of their generated code up to the present. This can be slow.
void CatchUpWithCode(std::span<const TargetView> targets);

// One program in one process: from an attach, a fork or an exec, to the next exec or the end. It
// passes each event to the parts that it concerns. Owned by the ingest thread.
class Target final : private ProgramAccess {
 public:
  // A process that is already running. It joins the group of `parent`, if that is not null. Call
  // StartWatching next.
  Target(TargetServices& services, std::shared_ptr<Quota> quota,
         const std::shared_ptr<const Process>& process, const Target* parent);
  absl::Status StartWatching();

  // What is done `over_budget` takes no look at /proc or at a file, and leaves the rest to a
  // repair.
  std::unique_ptr<Target> Fork(const EventOrigin& parent, const EventOrigin& child,
                               bool over_budget);
  // Returns the new program. The caller ends this one.
  std::unique_ptr<Target> Exec(MonoTime time, std::string_view name, bool over_budget);
  void End(TargetFacts::State state, MonoTime time);
  void Map(const MapsEntry& entry, Moment when, bool over_budget);
  void StartThread(pid_t creator, pid_t tid);
  void ForgetThread(pid_t tid);

  // Its family has turned out to descend from `parent`.
  void AddAncestor(const TargetFacts& parent);

  // These read /proc. Most children exit before anything needs that, so the process is opened only
  // at the first use. It is null once it has gone, and after a stall. A stall is tried again.
  const Process* OpenProcess() { return OpenAccess().process.get(); }
  const ProcessAccess& OpenAccess() override;
  // Empty if only privilege reaches it.
  std::optional<Owner> CheckOwner() { return identity_.CheckOwner(OpenProcess()); }
  absl::Status RereadMappings();
  // A server's workers rewrite their command lines, and no event tells of that. This reads it again
  // if the process has run, and its quota has the time.
  void RefreshTitle();

  // False for a sample from inside exec, which has the old program's registers.
  bool OwnsRegisters(const SampleEvent& sample);
  // Brings the context's tags and task up to the sample. False if any was lost.
  bool Tag(SampleContext& context, const SampleEvent& sample);
  SampleContext ContextOfUnknownThread() const;
  // For samples of every kind.
  void NoteSample(MonoTime time, bool ran_generated_code);

  TargetFacts& facts() { return facts_; }
  const TargetFacts& facts() const { return facts_; }
  // When this program began, which may be before it was watched.
  MonoTime started() const { return started_; }
  const std::shared_ptr<Quota>& quota() const { return quota_; }
  // It passes on to the process's next program.
  const std::shared_ptr<CpuAccount>& cpu_account() const { return cpu_account_; }
  void set_cpu_account(std::shared_ptr<CpuAccount> account) { cpu_account_ = std::move(account); }
  ThreadTable& threads() { return threads_; }
  MappingTracker& mappings() { return mappings_; }
  RuntimeLink& runtime() { return runtime_; }
  SdkLink& sdk() { return sdk_; }
  const std::shared_ptr<CodeTimeline>& code() const override { return code_; }
  ProcessMemory memory() const override { return ProcessMemory(pid(), services_.host.memory()); }

  TargetView View() const;

 private:
  Target(const Target& origin, ProcessKey key, Identity identity, std::shared_ptr<Quota> quota,
         const EventOrigin& start, ProcessAccess access);

  pid_t pid() const override { return facts_.pid; }
  const AddressSpace& space() const override { return mappings_.space(); }
  Sampler& sampler() const override { return services_.sampler; }
  void ReadCommandLine();

  TargetServices& services_;
  const std::shared_ptr<Quota> quota_;
  QuotaLease process_lease_{quota_, Resource::kProcesses};
  TargetFacts facts_;
  Identity identity_;
  const MonoTime started_;
  // Until it is open, what an earlier program knew. That stands in for what can no longer be read.
  ProcessAccess access_;
  bool is_open_ = false;
  std::shared_ptr<CpuAccount> cpu_account_;
  ThreadTable threads_{*this, facts_};
  MappingTracker mappings_{services_, quota_, *this, facts_};
  std::shared_ptr<CodeTimeline> code_;
  RuntimeLink runtime_{*this, started(), services_.code_maps};
  SdkLink sdk_{*this, services_.clock, facts_.watched.from};
  Duration cpu_time_at_title_{};
  bool in_exec_ = false;
};

using TargetsByPid = absl::flat_hash_map<pid_t, std::unique_ptr<Target>>;

}  // namespace profd
