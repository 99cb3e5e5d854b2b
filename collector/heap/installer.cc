#include "collector/heap/installer.h"

#include <linux/kcmp.h>
#include <sys/syscall.h>

#include <algorithm>
#include <thread>

#include "base/io/file.h"
#include "base/proc_text.h"
#include "collector/heap/hooks/leftover_hooks.h"
#include "collector/heap/program/process_limits.h"
#include "collector/heap/refusal.h"
#include "collector/heap/seccomp/filter_service.h"

namespace profd {
namespace {

using Extent = HeldThreads::Extent;

agent::Settings SettingsOf(const ProcDir& process, const LoadedProgram& program) {
  const AddressRange stack = MainStackOf(process, program.maps);
  return {.main_stack_start = stack.start,
          .main_stack_end = stack.end,
          .tid_offset = ThreadIdOffset(*program.libc)};
}

std::function<absl::Status()> Authorization(const ProcDir& process, const HeapOptions& options) {
  if (!options.authorize) return nullptr;
  return [process, authorize = options.authorize] { return authorize(process); };
}

// A jump lands where the break could grow only if the process must otherwise be refused. Each
// allocator that profd knows turns to mmap when the break cannot grow.
absl::StatusOr<HookPlan> ChoosePlan(const ProcDir& process, const LoadedProgram& program,
                                    const TargetMemory& memory, Threads threads) {
  if (std::optional<HookPlan> earlier = FindEarlierPlan(program, memory))
    return *std::move(earlier);
  const auto plan_with = [&](uint64_t break_growth) {
    return PlanHooks(program, memory, FreeSpaceOf(process, program.maps, break_growth), threads);
  };
  absl::StatusOr<HookPlan> plan = plan_with(uint64_t{1} << 40);
  return plan.ok() ? std::move(plan) : plan_with(uint64_t{256} << 20);
}

// The data of an earlier agent, as far as it is mapped.
std::vector<AddressRange> DataMappings(const std::vector<MapsEntry>& maps, VirtualAddress agent) {
  std::vector<AddressRange> found;
  VirtualAddress next = agent + PROFD_HEAP_SHARED;
  for (const MapsEntry& entry : maps) {
    if (entry.range.start != next || entry.path != kAgentPath || !entry.writable) continue;
    found.push_back(entry.range);
    next = entry.range.end;
  }
  return found;
}

absl::StatusOr<AddressRange> ReserveStub(StubSpace& stubs) {
  if (const auto stub = stubs.Reserve(BorrowedThread::kStubBytes)) return *stub;
  return Refusal("the program's pages have too few unused bytes to start the agent",
                 "Link its allocator as a shared library");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Installer>> Installer::Plan(const ProcDir& process,
                                                           const HeapOptions& options,
                                                           uint64_t agent_size, Threads threads) {
  // Until its exec, a child of vfork has the memory of its parent, whose threads would not be held.
  const pid_t parent = process.Status().value_or(ProcStatus()).parent;
  if (syscall(SYS_kcmp, process.pid(), parent, KCMP_VM, 0, 0) == 0) return StillLoading();
  ASSIGN_OR_RETURN(const TargetMemory memory, TargetMemory::Open(process));
  const auto make = [&]() -> absl::StatusOr<std::unique_ptr<Installer>> {
    // After the opening, so that it is about this address space or a later one.
    if (options.authorize) RETURN_IF_ERROR(options.authorize(process));
    RETURN_IF_ERROR(memory.Lock());
    ASSIGN_OR_RETURN(const LoadedProgram program, InspectProgram(process, memory));
    ASSIGN_OR_RETURN(HookPlan plan, ChoosePlan(process, program, memory, threads));
    std::unique_ptr<Installer> installer(
        new Installer(process, options, memory, program, std::move(plan)));
    RETURN_IF_ERROR(installer->patcher_.Verify());
    RETURN_IF_ERROR(installer->PlanMemory(program.maps, agent_size));
    return installer;
  };
  absl::StatusOr<std::unique_ptr<Installer>> installer = make();
  // An exec in the meantime explains any failure.
  if (!installer.ok() && memory.IsGone()) return StillLoading();
  return installer;
}

Installer::Installer(const ProcDir& process, const HeapOptions& options, TargetMemory memory,
                     const LoadedProgram& program, HookPlan plan)
    : process_(process),
      allow_seccomp_(options.allow_seccomp),
      memory_(std::move(memory)),
      requested_(memory_.OnlyIf(Authorization(process, options))),
      allocator_(program.allocator),
      slack_(FindSlack(program)),
      plan_(std::move(plan)),
      settings_(SettingsOf(process, program)),
      patcher_(requested_, plan_.hooks, FindLeftoverHooks(program, slack_, memory_)),
      survey_(process) {
  if (!plan_.code) AddStubSpaceOfAgent();
}

// Stubs that finish a transfer stay for good, and would use up the little that the program has.
void Installer::AddStubSpaceOfAgent() {
  slack_.insert(slack_.begin(), {plan_.agent + PROFD_HEAP_STUBS,
                                 std::vector<uint8_t>(PROFD_HEAP_ALIVE - PROFD_HEAP_STUBS)});
}

absl::Status Installer::PlanMemory(const std::vector<MapsEntry>& maps, uint64_t agent_size) {
  const std::vector<AddressRange> data = DataMappings(maps, plan_.agent);
  const uint64_t mapped = data.empty() ? 0 : data.back().end - plan_.agent;
  // A forked child has its parent's memory, with this flag cleared.
  if (data.size() == 1 && mapped >= agent_size &&
      memory_.Read<uint8_t>(plan_.agent + PROFD_HEAP_ALIVE) == 1) {
    absl::StatusOr<AgentMemory> earlier = AgentMemory::Open(process_, data.front());
    if (absl::IsAlreadyExists(earlier.status())) return earlier.status();
    if (earlier.ok()) {
      agent_memory_ = *std::move(earlier);
      return {};
    }
  }
  const AddressRange growth{plan_.agent + std::max<uint64_t>(mapped, PROFD_HEAP_SHARED),
                            plan_.agent + agent_size};
  if (!growth.empty() && !FreeSpace(maps, {}, 0).Contains(growth) && !plan_.code) {
    return Refusal("the agent that the process has already has no room to grow",
                   "Use an --alloc-interval of 64K or more");
  }
  mapper_.emplace(process_, plan_, mapped, agent_size);
  return CheckRoomForAgent(process_, maps, mapper_->bytes(), mapper_->mappings());
}

absl::Status Installer::Install(const ParkedThread* parked, TurnOn turn_on) {
  RETURN_IF_ERROR(requested_.Authorize());
  if (!mapper_ && !patcher_.needs_hold_to_place()) return PlaceHooks(Held::kNotAll, turn_on);
  StubSpace stubs(slack_, requested_, process_.pid());
  absl::Status installed;
  if (parked != nullptr) {
    installed = InstallInParked(*parked, stubs, turn_on);
  } else {
    RunAsTracer(process_, [&] { installed = InstallInRunning(stubs, turn_on); });
  }
  if (installed.ok() && plan_.code) AddStubSpaceOfAgent();
  return !installed.ok() && IsGone() ? StillLoading() : installed;
}

// A command's filters are profd's own, under which profd makes the same kinds of calls, and those
// that it was seen to install. A file of profd's spares it memfd_create.
absl::Status Installer::InstallInParked(const ParkedThread& parked, StubSpace& stubs,
                                        TurnOn turn_on) {
  const Tracee& tracee = parked.tracee;
  picked_ = survey_.LookAt(tracee.tid()).value_or(SurveyedThread());
  if (picked_.filters != 0) filters_ = ReadFilters(tracee.tid());
  if (!filters_.status.ok()) filters_.filters = parked.filters;
  const uint64_t inherited =
      StatusNumber(ReadFile("/proc/self/status").value_or(""), "Seccomp_filters");
  const bool are_known = std::cmp_less_equal(picked_.filters, inherited + parked.filters.size());
  if (picked_.filters != 0 && mapper_) mapper_->UseOwnFile();
  if (mapper_) {
    ASSIGN_OR_RETURN(const AddressRange stub, ReserveStub(stubs));
    RETURN_IF_ERROR(
        filters_.Verify(mapper_->Calls(stub.start), stub.start, allow_seccomp_ || are_known));
    RETURN_IF_ERROR(MapAgent(tracee, stubs, stub, /*is_alone=*/true));
  }
  return PlaceHooks(Held::kAll, turn_on);
}

absl::Status Installer::InstallInRunning(StubSpace& stubs, TurnOn turn_on) {
  ASSIGN_OR_RETURN(const AddressRange stub, mapper_ ? ReserveStub(stubs) : AddressRange());
  ASSIGN_OR_RETURN(const SurveyedThread thread, PickThread(stubs));
  if (mapper_) {
    if (thread.is_in_strict_mode) return Refusal("the process is in seccomp's strict mode");
    RETURN_IF_ERROR(filters_.Verify(mapper_->Calls(stub.start), stub.start, allow_seccomp_));
  }
  // So that threads leave the agent whose memory is to be replaced.
  RETURN_IF_ERROR(patcher_.RemoveLeftovers(Held::kNotAll));
  const bool needs_all = patcher_.needs_hold_to_place();
  {
    HeldThreads held(survey_, &stubs, filters_.AllowRestart());
    ASSIGN_OR_RETURN(const Tracee tracee,
                     held.Hold(thread.tid, needs_all ? Extent::kAll : Extent::kAwake));
    if (mapper_ && held.AnyIn({plan_.agent, plan_.agent + PROFD_HEAP_MANIFEST})) return Unsettled();
    if (mapper_) RETURN_IF_ERROR(MapAgent(tracee, stubs, stub, !held.has_sleepers()));
    if (needs_all) return PlaceHooks(Held::kAll, turn_on);
  }
  return PlaceHooks(Held::kNotAll, turn_on);
}

absl::StatusOr<SurveyedThread> Installer::PickThread(StubSpace& stubs) {
  const auto is_fit = [](const SurveyedThread& look) {
    return look.can_be_stopped() && !look.is_in_strict_mode && !look.may_fork;
  };
  // While another thread is busy, the process's CPU time does not tell when a sleeper wakes.
  const MonoTime deadline = Now() + std::chrono::milliseconds(100);
  std::vector<SurveyedThread> looks = survey_.LookAtAll();
  while (std::ranges::none_of(looks, is_fit) &&
         std::ranges::any_of(looks, &SurveyedThread::may_fork) && Now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(300));
    looks = survey_.LookAtAll();
  }
  if (looks.empty()) return StillLoading();
  const auto is_known = [&](const SurveyedThread& look) {
    return look.tid == picked_.tid && look.filters == picked_.filters;
  };
  auto best = std::ranges::find_if(looks, [&](auto& it) { return is_fit(it) && is_known(it); });
  if (best == looks.end()) best = std::ranges::find_if(looks, is_fit);
  if (best == looks.end()) best = looks.begin();
  if (is_known(*best)) return *best;
  FilterReading filters;
  if (best->filters != 0 && best->state == SurveyedThread::kTraced) return PostponedFor(*best);
  if (best->filters != 0) {
    filters = HasFilterService() ? AskFilterService(best->tid)
                                 : StopAndReadFilters(survey_, best->tid, &stubs);
  }
  if (absl::IsAborted(filters.status)) return filters.status;
  filters_ = std::move(filters);
  return picked_ = *best;
}

// Only a thread that runs can give this one a filter. If some are not held, the kernel is asked not
// to apply one meanwhile. That takes privilege, so each call is checked against a fresh count too.
absl::Status Installer::MapAgent(const Tracee& tracee, StubSpace& stubs, AddressRange stub,
                                 bool is_alone) {
  const auto has_same_filters = [&] {
    const std::optional<SurveyedThread> now = survey_.LookAt(tracee.tid());
    return now && now->filters == picked_.filters && !now->is_in_strict_mode;
  };
  const bool is_safe = is_alone || tracee.SuspendSeccomp();
  if (!has_same_filters()) return Unsettled();
  RETURN_IF_ERROR(requested_.Authorize());
  ASSIGN_OR_RETURN(const std::unique_ptr<BorrowedThread> thread,
                   BorrowedThread::Borrow(tracee, stubs, stub, mapper_->text()));
  const auto may_call = [&](const SystemCall& call) {
    if (!is_safe && !has_same_filters()) return Unsettled();
    // What the thread has opened for profd is closed on anyone's behalf.
    if (!is_alone && call.name != "close") RETURN_IF_ERROR(requested_.Authorize());
    return filters_.Verify({call}, stub.start, /*trust_unread=*/true);
  };
  absl::StatusOr<AgentMemory> mapped = mapper_->Run(*thread, stub.start, may_call);
  // Some of the mappings may be there, so the plan is out of date.
  if (absl::IsAborted(mapped.status())) return StillLoading();
  ASSIGN_OR_RETURN(agent_memory_, std::move(mapped));
  return {};
}

absl::Status Installer::PlaceHooks(Held held, TurnOn turn_on) {
  if (mapper_) {
    RETURN_IF_ERROR(requested_.Write(plan_.agent + PROFD_HEAP_ALIVE, BytesOf(uint8_t{1})));
  } else {
    agent_memory_->TurnOff();
    agent_memory_->Clear();
  }
  // No block is sampled before each way of freeing it is hooked.
  RETURN_IF_ERROR(patcher_.PlaceHooks(held));
  turn_on(*std::exchange(agent_memory_, std::nullopt));
  return {};
}

void Installer::RemoveHooks() {
  patcher_.RemoveHooks(memory_, Held::kNotAll);
  const MonoTime deadline = Now() + std::chrono::seconds(3);
  while (patcher_.needs_hold_to_remove() && !IsGone() && Now() < deadline) {
    StubSpace stubs(slack_, memory_, process_.pid());
    RunAsTracer(process_, [&] {
      const absl::StatusOr<SurveyedThread> thread = PickThread(stubs);
      HeldThreads held(survey_, &stubs, filters_.AllowRestart());
      if (thread.ok() && held.Hold(thread->tid, Extent::kAll).ok()) {
        patcher_.RemoveHooks(memory_, Held::kAll);
      }
    });
    if (patcher_.needs_hold_to_remove()) std::this_thread::sleep_for(survey_.tolerance() / 8);
  }
}

}  // namespace profd
