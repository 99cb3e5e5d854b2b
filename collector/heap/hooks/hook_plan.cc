#include "collector/heap/hooks/hook_plan.h"

#include <algorithm>
#include <random>

#include "agent/heap/image.h"
#include "arch/machine.h"
#include "collector/heap/hooks/trampoline.h"
#include "collector/heap/refusal.h"

namespace profd {
namespace {

using agent::Manifest;
using agent::Role;

// An entry point with its code, as in its file.
struct Function {
  const EntryPoint* entry_point;
  std::vector<uint8_t> bytes;
  std::vector<uint8_t> preceding;

  VirtualAddress entry() const { return entry_point->range.start; }

  // No allocator can grant half of the address space.
  FunctionCode code() const {
    const Role role = entry_point->role;
    const auto ignored = role == Role::kFree     ? FunctionCode::kNull
                         : role == Role::kMalloc ? FunctionCode::kNegative
                                                 : FunctionCode::kNone;
    return {entry(), entry_point->range.size(), bytes, ignored, preceding};
  }

  std::optional<Edit> EditFor(const Manifest::Jump& jump) const {
    if (jump.size == 0 || jump.size > kJumpSize || jump.offset < -std::ssize(preceding) ||
        jump.offset + jump.size > (jump.offset < 0 ? 0 : std::ssize(bytes))) {
      return std::nullopt;
    }
    const auto old = (jump.offset < 0 ? preceding.end() : bytes.begin()) + jump.offset;
    return Edit{
        entry() + jump.offset, {jump.bytes, jump.bytes + jump.size}, {old, old + jump.size}};
  }
};

// In order of address.
std::vector<Function> ReadFunctions(const LoadedProgram& program) {
  constexpr uint64_t kLargestFunction = 1 << 20;
  std::vector<Function> functions;
  for (const EntryPoint& entry_point : program.entry_points) {
    const LoadedModule& module = *entry_point.module;
    const auto [start, end] = entry_point.range;
    Function& function = functions.emplace_back(Function{&entry_point});
    if (start < end && end - start < kLargestFunction) {
      function.bytes = module.OriginalBytes({start, (end + 15) & ~uint64_t{15}});
    }
    if (const VirtualAddress before = module.FunctionBefore(start);
        start - before < kLargestFunction) {
      function.preceding = module.OriginalBytes({before, start});
    }
  }
  std::ranges::sort(functions, {}, [](const Function& each) { return each.entry_point->range; });
  return functions;
}

// FNV-1a, which unlike absl::Hash is the same in every process.
uint64_t Signature(const std::vector<Function>& functions) {
  uint64_t hash = 0xcbf29ce484222325;
  const auto add = [&](Bytes bytes) {
    for (const uint8_t byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
  };
  add(agent::AgentImage());
  for (const Function& function : functions) {
    add(BytesOf(function.entry()));
    add(BytesOf(function.entry_point->role));
  }
  return hash;
}

// Empty if the manifest, which the target may have changed, does not fit the functions.
std::optional<std::vector<Hook>> HooksOf(const Manifest& manifest,
                                         const std::vector<Function>& functions) {
  std::vector<Hook> hooks;
  for (size_t i = 0; i < functions.size(); ++i) {
    const Function& function = functions[i];
    const Manifest::Hook& hook = manifest.hooks[i];
    if (hook.original == 0) continue;
    const std::optional<Edit> patch = function.EditFor(hook.patch);
    if (!patch || hook.prologue_size > function.bytes.size()) return std::nullopt;
    hooks.push_back({function.entry_point->name,
                     function.entry(),
                     hook.original,
                     *patch,
                     function.EditFor(hook.relay),
                     {function.bytes.begin(), function.bytes.begin() + hook.prologue_size}});
  }
  return hooks;
}

Manifest::Jump JumpAt(int64_t offset, Bytes bytes) {
  Manifest::Jump jump{static_cast<int8_t>(offset), static_cast<uint8_t>(bytes.size())};
  std::ranges::copy(bytes, jump.bytes);
  return jump;
}

// Lays out the landing pages and the trampolines.
class Placer {
 public:
  Placer(FreeSpace space, VirtualAddress agent) : space_(std::move(space)), agent_(agent) {}

  // `intact` is how much of the function and its filler is still as in the file.
  std::optional<Manifest::Hook> HookWithOneByte(const Function& function, uint64_t intact) {
    for (const OneByteSite& each : FindOneByteSites(function.code())) {
      const uint64_t jump_end = each.jump_offset + kJumpSize;
      const AddressRange landing{each.landing, each.landing + kFarJumpSize};
      if (jump_end > intact || !Claim(landing)) continue;
      const std::optional<Trampoline> trampoline = AddTrampoline(function, each.site);
      if (!trampoline) continue;
      Put(landing.start, Jump(landing.start, trampoline->entry));
      claimed_.push_back({function.entry(), function.entry() + jump_end});
      return Manifest::Hook{trampoline->original,
                            JumpAt(each.jump_offset, each.jump),
                            {},
                            static_cast<uint8_t>(std::max(jump_end, each.site.resume))};
    }
    return std::nullopt;
  }

  std::optional<Manifest::Hook> HookWithJump(const Function& function, const PatchSite& site) {
    const int64_t offset = site.padding.value_or(site.offset);
    const VirtualAddress from = function.entry() + offset;
    if (IsClaimed({from, from + kJumpSize})) return std::nullopt;
    const std::optional<Trampoline> trampoline = AddTrampoline(function, site);
    if (!trampoline) return std::nullopt;
    Manifest::Hook hook{trampoline->original,
                        JumpAt(offset, Jump(from, trampoline->entry)),
                        {},
                        static_cast<uint8_t>(site.resume)};
    if (site.padding) {
      hook.relay = std::exchange(
          hook.patch, JumpAt(site.offset, ShortJump(function.entry() + site.offset, from)));
    }
    return hook;
  }

  std::map<VirtualAddress, CodePage> TakePages() { return std::move(pages_); }

 private:
  bool IsClaimed(AddressRange range) const {
    return std::ranges::any_of(claimed_, [&](AddressRange each) { return each.Overlaps(range); });
  }

  bool Claim(AddressRange range) {
    const std::array ends = {PageDown(range.start), PageDown(range.end - 1)};
    const auto is_usable = [&](VirtualAddress page) {
      return pages_.contains(page) || space_.Contains({page, page + agent::kPageSize});
    };
    if (IsClaimed(range) || !std::ranges::all_of(ends, is_usable)) return false;
    for (const VirtualAddress page : ends) {
      if (pages_.contains(page)) continue;
      pages_[page].fill(kBreakpointByte);
      space_.Take({page, page + agent::kPageSize});
    }
    claimed_.push_back(range);
    return true;
  }

  void Put(VirtualAddress address, Bytes code) {
    for (const uint8_t byte : code) {
      pages_.at(PageDown(address))[address % agent::kPageSize] = byte;
      ++address;
    }
  }

  // They follow one another in a page near their functions.
  std::optional<Trampoline> AddTrampoline(const Function& function, const PatchSite& site) {
    constexpr uint64_t kCacheLine = 64;
    for (const bool in_new_page : {false, true}) {
      if (in_new_page) next_ = space_.NearestPage(function.entry()).value_or(0);
      if (next_ == 0 || !IsNear(next_, function.entry())) continue;
      std::optional<Trampoline> trampoline =
          AssembleTrampoline(function.code(), site, next_, agent_, function.entry_point->role);
      if (!trampoline || !Claim({next_, next_ + trampoline->code.size()})) continue;
      Put(next_, trampoline->code);
      next_ = (next_ + trampoline->code.size() + kCacheLine - 1) & ~(kCacheLine - 1);
      return trampoline;
    }
    return std::nullopt;
  }

  FreeSpace space_;
  VirtualAddress agent_;
  std::map<VirtualAddress, CodePage> pages_;
  std::vector<AddressRange> claimed_;
  VirtualAddress next_ = 0;
};

// Other tools, profd among them, put jumps in filler and leave them there.
uint64_t IntactSize(const Function& function, const TargetMemory& memory) {
  const uint64_t size = std::min(function.entry_point->range.size(), function.bytes.size());
  const std::vector<uint8_t> filler =
      memory.ReadBytes({function.entry() + size, function.entry() + function.bytes.size()});
  return std::ranges::equal(filler, Bytes(function.bytes).subspan(size)) ? function.bytes.size()
                                                                         : size;
}

absl::Status CannotHook(const EntryPoint& function, const absl::Status& why, Threads threads) {
  return Refusal(
      function.name + " in " + function.module->name() + " cannot be hooked, because " +
          (why.ok() ? "there is no free page near it" : std::string(why.message())),
      threads == Threads::kRunning ? kLaunchInstead : "Run it with another build of its allocator");
}

}  // namespace

Edit Edit::Narrowed() const {
  const auto same = [](const auto& first, const auto& last, const auto& other) {
    return std::mismatch(first, last, other).first - first;
  };
  const auto start = same(bytes.begin(), bytes.end(), original.begin());
  const auto end =
      std::ssize(bytes) - same(bytes.rbegin(), bytes.rend() - start, original.rbegin());
  return {address + start,
          {bytes.begin() + start, bytes.begin() + end},
          {original.begin() + start, original.begin() + end}};
}

std::optional<HookPlan> FindEarlierPlan(const LoadedProgram& program, const TargetMemory& memory) {
  for (const MapsEntry& entry : program.maps) {
    if (entry.path != kAgentPath || !entry.executable || entry.file_offset != 0) continue;
    const std::vector<Function> functions = ReadFunctions(program);
    const auto manifest = memory.Read<Manifest>(entry.range.start + PROFD_HEAP_MANIFEST);
    if (!manifest || manifest->signature != Signature(functions) ||
        functions.size() > std::size(manifest->hooks)) {
      continue;
    }
    if (auto hooks = HooksOf(*manifest, functions)) return HookPlan{entry.range.start, *hooks};
  }
  return std::nullopt;
}

absl::StatusOr<HookPlan> PlanHooks(const LoadedProgram& program, const TargetMemory& memory,
                                   FreeSpace space, Threads threads) {
  const std::vector<Function> functions = ReadFunctions(program);
  Manifest manifest{Signature(functions)};
  if (functions.size() > std::size(manifest.hooks)) {
    return Refusal("the process has too many allocators", "Run it with one");
  }
  const std::optional<VirtualAddress> agent =
      space.QuietPlace(agent::kLargeAgentSize, std::random_device()() * agent::kPageSize);
  if (!agent) return Refusal("the process's address space has no free place for the agent");
  space.Take({*agent, *agent + agent::kLargeAgentSize});

  Placer placer(std::move(space), *agent);
  std::vector<FunctionCode> codes;
  for (size_t i = 0; i < functions.size(); ++i) {
    codes.push_back(functions[i].code());
    manifest.hooks[i] = placer.HookWithOneByte(functions[i], IntactSize(functions[i], memory))
                            .value_or(Manifest::Hook{});
  }
  std::vector<absl::StatusOr<PatchSite>> sites;
  for (size_t i = 0; i < functions.size(); ++i) {
    const EntryPoint& function = *functions[i].entry_point;
    Manifest::Hook& hook = manifest.hooks[i];
    if (hook.original == 0) {
      if (sites.empty()) sites = FindPatchSites(codes);
      if (!sites[i].ok() && function.required && threads == Threads::kParked) {
        sites[i] = FindParkedSite(codes[i]);
        // A thread could be between the instructions that this jump covers, so it serves only once.
        manifest.signature = 0;
      }
      if (sites[i].ok()) hook = placer.HookWithJump(functions[i], *sites[i]).value_or(hook);
      if (hook.original == 0 && function.required) {
        return CannotHook(function, sites[i].status(), threads);
      }
    }
    if (function.stands_in_for_new) {
      (function.role == Role::kMalloc ? manifest.malloc : manifest.aligned_alloc) = hook.original;
    }
  }
  return HookPlan{*agent, HooksOf(manifest, functions).value(),
                  AgentCode{manifest, placer.TakePages()}};
}

}  // namespace profd
