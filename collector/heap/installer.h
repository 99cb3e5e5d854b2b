#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collector/heap/agent/agent_mapper.h"
#include "collector/heap/heap_events.h"
#include "collector/heap/hold/held_threads.h"
#include "collector/heap/hold/launch_tracer.h"
#include "collector/heap/hooks/patcher.h"
#include "collector/heap/seccomp/seccomp_check.h"

namespace profd {

// Puts the agent and its hooks into one address space, and takes the hooks out again. The target
// can stall any of these calls. It keeps none of the program's files open.
class Installer {
 public:
  // Makes every check that can be made without stopping a thread, and writes nothing. UNAVAILABLE
  // if the process is between programs.
  static absl::StatusOr<std::unique_ptr<Installer>> Plan(const ProcDir& process,
                                                         const HeapOptions& options,
                                                         uint64_t agent_size, Threads threads);

  const std::string& allocator() const { return allocator_; }
  VirtualAddress agent() const { return plan_.agent; }
  const std::vector<Hook>& hooks() const { return plan_.hooks; }
  // With all but what the interval decides.
  const agent::Settings& settings() const { return settings_; }
  ThreadSurvey& survey() { return survey_; }
  bool IsGone() const { return memory_.IsGone(); }

  // `turn_on` gets the agent's memory, cleared, once the hooks are placed. `parked` is the
  // only thread, if the caller has it stopped. If this is Postponed it can be called again.
  using TurnOn = absl::FunctionRef<void(AgentMemory)>;
  absl::Status Install(const ParkedThread* parked, TurnOn turn_on);

  // A hook that only a hold can take out stays if the threads cannot be held for three seconds.
  void RemoveHooks();

 private:
  Installer(const ProcDir& process, const HeapOptions& options, TargetMemory memory,
            const LoadedProgram& program, HookPlan plan);

  void AddStubSpaceOfAgent();
  absl::Status PlanMemory(const std::vector<MapsEntry>& maps, uint64_t agent_size);
  absl::Status InstallInRunning(StubSpace& stubs, TurnOn turn_on);
  absl::Status InstallInParked(const ParkedThread& parked, StubSpace& stubs, TurnOn turn_on);
  absl::StatusOr<SurveyedThread> PickThread(StubSpace& stubs);
  absl::Status MapAgent(const Tracee& tracee, StubSpace& stubs, AddressRange stub, bool is_alone);
  absl::Status PlaceHooks(Held held, TurnOn turn_on);

  const ProcDir process_;
  const bool allow_seccomp_;
  const TargetMemory memory_;
  // For the writes that are made on another's behalf.
  const TargetMemory requested_;
  const std::string allocator_;
  std::vector<SlackPiece> slack_;
  const HookPlan plan_;
  const agent::Settings settings_;
  Patcher patcher_;
  ThreadSurvey survey_;
  // Empty if an earlier agent's memory is taken over as it is.
  std::optional<AgentMapper> mapper_;
  std::optional<AgentMemory> agent_memory_;
  // Of the thread that was last picked.
  SurveyedThread picked_;
  FilterReading filters_;
};

}  // namespace profd
