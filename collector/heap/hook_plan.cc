#include "collector/heap/hook_plan.h"

#include <algorithm>
#include <cstring>

#include "agent/heap/images.h"
#include "collector/heap/refusal.h"
#include "collector/heap/x86_64/trampoline.h"

namespace profd {
namespace {

using agent::Role;

// A function with its patch site.
struct Candidate {
  const EntryPoint* entry_point;
  std::vector<uint8_t> bytes;
  std::vector<uint8_t> preceding;
  PatchSite site;

  FunctionCode code() const {
    return {entry_point->range.start, entry_point->range.size(), bytes,
            entry_point->role == Role::kFree, preceding};
  }
};

Candidate ReadFunction(const EntryPoint& entry_point) {
  constexpr uint64_t kLargestFunction = 1 << 16;
  const LoadedModule& module = *entry_point.module;
  const auto [start, end] = entry_point.range;
  Candidate candidate{&entry_point};
  if (start < end && end - start < kLargestFunction) {
    candidate.bytes = module.OriginalBytes({start, (end + 15) & ~uint64_t{15}});
  }
  if (const VirtualAddress before = module.FunctionBefore(start);
      start - before < kLargestFunction) {
    candidate.preceding = module.OriginalBytes({before, start});
  }
  return candidate;
}

absl::StatusOr<std::vector<Candidate>> FindSites(const LoadedProgram& program, Threads threads) {
  std::vector<Candidate> all;
  std::ranges::transform(program.entry_points, std::back_inserter(all), ReadFunction);
  std::ranges::sort(all, {}, [](const Candidate& each) { return each.entry_point->range; });
  std::vector<FunctionCode> functions;
  std::ranges::transform(all, std::back_inserter(functions), &Candidate::code);
  // Where it can, a parked process gets the plan that a later profd will make for it.
  std::vector<absl::StatusOr<PatchSite>> sites = FindPatchSites(functions);

  std::vector<Candidate> candidates;
  for (size_t i = 0; i < all.size(); ++i) {
    Candidate& candidate = all[i];
    const EntryPoint* entry_point = candidate.entry_point;
    absl::StatusOr<PatchSite>& site = sites[i];
    if (!site.ok() && entry_point->required && threads == Threads::kParked) {
      site = FindParkedSite(functions[i]);
    }
    if (site.ok()) {
      candidate.site = *std::move(site);
      candidates.push_back(std::move(candidate));
    } else if (entry_point->required) {
      return Refusal(entry_point->name + " in " + entry_point->module->name() +
                         " cannot be hooked, because " + std::string(site.status().message()),
                     threads == Threads::kRunning ? kLaunchInstead
                                                  : "Run it with another build of its allocator");
    }
  }
  std::ranges::stable_partition(candidates,
                                [](auto& each) { return each.entry_point->role == Role::kFree; });
  return candidates;
}

// Finds room for the code. A patch reaches only 2 GiB. Where the slack that near is too small for
// the trampolines, it holds a far jump for each, and they go wherever there is room.
class Placer {
 public:
  Placer(Slack slack, bool far_jumps) : slack_(std::move(slack)), far_jumps_(far_jumps) {}

  std::optional<HookPlan> Place(const std::vector<Candidate>& candidates) {
    std::vector<Edit> far_jumps;
    for (size_t i = 0; far_jumps_ && i < candidates.size(); ++i) {
      // The last gaps are too small for anything else.
      const auto gap = std::find_if(slack_.gaps().rbegin(), slack_.gaps().rend(), [&](auto& each) {
        return Reaches(candidates[i], each) && each.range.size() >= kFarJumpSize;
      });
      if (gap == slack_.gaps().rend()) return std::nullopt;
      far_jumps.push_back(gap->Fill(std::vector<uint8_t>(kFarJumpSize)));
    }
    if (!PlaceAnchor() || !PlaceBootstrap()) return std::nullopt;
    for (size_t i = 0; i < candidates.size(); ++i) {
      if (!PlaceHook(candidates[i], far_jumps_ ? &far_jumps[i] : nullptr)) return std::nullopt;
    }
    plan_.signature = Fingerprint(agent::AgentImage());
    for (const Edit& edit : plan_.support) {
      plan_.signature = Fingerprint(edit.bytes, plan_.signature ^ edit.address);
    }
    return std::move(plan_);
  }

  Slack& slack() { return slack_; }

 private:
  static bool Reaches(const Candidate& candidate, const Slack::Gap& gap) {
    return gap.executable && IsNear(candidate.entry_point->range.start, gap.range.start);
  }

  bool PlaceAnchor() {
    for (Slack::Gap& gap : slack_.gaps()) {
      if (!gap.writable || gap.range.size() < sizeof(agent::Anchor)) continue;
      plan_.anchor = gap.FillEnd(std::vector<uint8_t>(sizeof(agent::Anchor))).address;
      return true;
    }
    return false;
  }

  bool PlaceBootstrap() {
    std::vector<uint8_t> code(agent::BootstrapImage().begin(), agent::BootstrapImage().end());
    std::memcpy(&code[code.size() - sizeof(plan_.anchor)], &plan_.anchor, sizeof(plan_.anchor));
    Slack::Gap* gap = slack_.FindAligned(code.size(), true);
    if (gap == nullptr) return false;
    plan_.bootstrap = plan_.support.emplace_back(gap->Fill(std::move(code))).range();
    return true;
  }

  bool PlaceHook(const Candidate& candidate, Edit* far_jump) {
    const auto header = ByteReader(agent::AgentImage()).Read<agent::ImageHeader>();
    const uint16_t agent_entry = header.entries[static_cast<int>(candidate.entry_point->role)];
    for (Slack::Gap& gap : slack_.gaps()) {
      if (!gap.executable || (far_jump == nullptr && !Reaches(candidate, gap))) continue;
      VirtualAddress target = gap.range.start;
      std::optional<Trampoline> trampoline = AssembleTrampoline(
          candidate.code(), candidate.site, target, plan_.bootstrap.start, agent_entry);
      if (!trampoline || trampoline->code.size() > gap.range.size()) continue;
      plan_.support.push_back(gap.Fill(std::move(trampoline->code)));
      if (far_jump != nullptr) {
        std::ranges::copy(Jump(far_jump->address, target), far_jump->bytes.begin());
        target = plan_.support.emplace_back(*far_jump).address;
      }
      AddHook(candidate, target, trampoline->original);
      return true;
    }
    return false;
  }

  void AddHook(const Candidate& candidate, VirtualAddress target, VirtualAddress original) {
    const EntryPoint& function = *candidate.entry_point;
    const PatchSite& site = candidate.site;
    const VirtualAddress entry = function.range.start;
    const auto edit = [&](int64_t offset, const std::vector<uint8_t>& bytes) {
      const auto old = (offset < 0 ? candidate.preceding.end() : candidate.bytes.begin()) + offset;
      return Edit{entry + offset, bytes, {old, old + bytes.size()}};
    };
    std::vector<uint8_t> jump = Jump(entry + site.padding.value_or(site.offset), target);
    if (site.padding) {
      plan_.support.push_back(edit(*site.padding, jump));
      jump = ShortJump(entry + site.offset, entry + *site.padding);
    }
    plan_.hooks.push_back({function.name,
                           function.role,
                           function.stands_in_for_new,
                           entry,
                           original,
                           edit(site.offset, jump),
                           {candidate.bytes.begin(), candidate.bytes.begin() + site.resume}});
  }

  Slack slack_;
  bool far_jumps_;
  HookPlan plan_;
};

}  // namespace

absl::StatusOr<HookPlan> PlanHooks(const LoadedProgram& program, Threads threads, Slack& slack) {
  ASSIGN_OR_RETURN(const std::vector<Candidate> candidates, FindSites(program, threads));
  for (const bool far_jumps : {false, true}) {
    if (far_jumps) slack.AddFunctionPadding(program);
    Placer placer(slack, far_jumps);
    if (std::optional<HookPlan> plan = placer.Place(candidates)) {
      slack = std::move(placer.slack());
      return *std::move(plan);
    }
  }
  return NoRoom("the hooks");
}

absl::Status NoRoom(const std::string& what) {
  return Refusal("the program's pages have too few unused bytes for " + what,
                 "Link its allocator as a shared library");
}

uint64_t Fingerprint(Bytes bytes, uint64_t seed) {
  for (const uint8_t byte : bytes) seed = (seed ^ byte) * 0x100000001b3;
  return seed;
}

}  // namespace profd
