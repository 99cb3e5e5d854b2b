#include "export/allocation_sites.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <map>
#include <string_view>
#include <tuple>

#include "export/short_name.h"
#include "profile/shown_stacks.h"
#include "profile/weight.h"

namespace profd {
namespace {

enum class Role { kCaller, kLibrary, kAllocator };

bool StartsWithAny(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view it) { return name.starts_with(it); });
}

// A program's own "leaky_malloc" is a site. It is taken for a wrapper only if its prefix is as
// short as in zmalloc, or a well-known one, or if several functions call it.
bool WrapsMalloc(const v1::Function& function, const std::string& bare_name) {
  std::string name = absl::AsciiStrToLower(bare_name.substr(bare_name.rfind(':') + 1));
  std::erase(name, '_');
  for (const char* stem : {"malloc", "calloc", "realloc", "rallocx", "memalign", "alignedalloc",
                           "valloc", "strdup", "strndup", "operator new"}) {
    const size_t prefix = name.find(stem);
    if (prefix == std::string::npos) continue;
    return prefix <= 2 || function.callers_size() > 1 ||
           StartsWithAny(name, {"py", "libc", "gi", "posix", "ztry", "crypto", "unchecked"});
  }
  return StartsWithAny(name, {"tcnew", "rustalloc", "rdlalloc", "profdrecordallocation"});
}

Role RoleOf(const v1::Function& function) {
  if (function.kind() != v1::Function::NATIVE) return Role::kCaller;
  const std::string name = BareName(function.name());
  if (WrapsMalloc(function, name)) return Role::kAllocator;
  return StartsWithAny(name, {"std::", "__gnu_cxx::", "alloc::", "<alloc::", "hashbrown::"})
             ? Role::kLibrary
             : Role::kCaller;
}

std::vector<Role> RolesIn(const v1::Profile& profile) {
  std::vector<Role> roles;
  for (const v1::Function& function : profile.functions()) roles.push_back(RoleOf(function));
  return roles;
}

class SiteFinder {
 public:
  explicit SiteFinder(const v1::Profile& profile)
      : profile_(profile), stacks_(profile), roles_(RolesIn(profile)) {
    for (const ShownStacks::Group& group : stacks_.groups()) sites_.push_back(SiteOf(group));
  }

  const v1::SourceFrame& SiteOfSample(int sample) const { return sites_[stacks_.GroupOf(sample)]; }

 private:
  v1::SourceFrame SiteOf(const ShownStacks::Group& group) const {
    const bool wants_managed = profile_.header().kind() == v1::KIND_CLASS_ALLOC;
    const v1::SourceFrame* nearest = nullptr;
    for (uint32_t stack = group.stack; stack != 0; stack = stacks_.CallerOf(stack)) {
      const v1::SourceFrame* frame = CallerIn(LocationOf(stack));
      if (frame == nullptr) continue;
      const auto kind = profile_.functions(frame->function()).kind();
      if (!wants_managed || kind == v1::Function::MANAGED) return *frame;
      if (nearest == nullptr) nearest = frame;
    }
    if (nearest != nullptr) return *nearest;
    if (group.stack != 0) return *LocationOf(group.stack).frames().rbegin();
    v1::SourceFrame exit_frame;
    exit_frame.set_function(stacks_.FunctionOfTag(*group.exit_frame));
    return exit_frame;
  }

  // Whatever is inlined into an allocator is part of it.
  const v1::SourceFrame* CallerIn(const v1::Location& location) const {
    const v1::SourceFrame* caller = nullptr;
    for (const v1::SourceFrame& frame : location.frames()) {
      const Role role = roles_[frame.function()];
      if (role == Role::kAllocator) caller = nullptr;
      if (role == Role::kCaller && caller == nullptr) caller = &frame;
    }
    return caller;
  }

  const v1::Location& LocationOf(uint32_t stack) const {
    return profile_.locations(stacks_.LocationOf(stack));
  }

  const v1::Profile& profile_;
  ShownStacks stacks_;
  std::vector<Role> roles_;
  // By group.
  std::vector<v1::SourceFrame> sites_;
};

uint64_t TrackedFrom(const v1::Header& header) {
  return std::max(header.start_ns(), header.allocations().tracked_since_ns());
}

}  // namespace

std::vector<bool> FindAllocators(const v1::Profile& profile) {
  std::vector<bool> allocators(profile.functions_size());
  if (!IsAllocation(profile.header())) return allocators;
  const std::vector<Role> roles = RolesIn(profile);
  for (size_t i = 0; i < roles.size(); ++i) allocators[i] = roles[i] != Role::kCaller;
  for (const v1::Location& location : profile.locations()) {
    bool inside = false;
    for (int i = location.frames_size(); i-- > 0;) {
      const uint32_t function = location.frames(i).function();
      inside = inside || roles[function] == Role::kAllocator;
      if (inside) allocators[function] = true;
    }
  }
  return allocators;
}

bool AllocationSite::KeepsGrowing() const {
  constexpr uint64_t kFewestSamples = 8;
  if (estimate.samples < kFewestSamples || estimate.bytes == 0) return false;
  for (size_t i = 0; i < history.size(); i += 2) {
    if ((history[i] + history[i + 1]) * 16 < estimate.samples) return false;
  }
  return true;
}

std::vector<AllocationSite> FindAllocationSites(const v1::Profile& profile) {
  const SiteFinder finder(profile);
  const uint64_t from = TrackedFrom(profile.header());
  const size_t parts = AllocationSite().history.size();
  const uint64_t part_ns = TrackedNanos(profile.header()) / parts + 1;
  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, size_t> positions;
  std::vector<AllocationSite> sites;
  const v1::Samples& samples = profile.samples();
  for (int i = 0; i < samples.bytes_size(); ++i) {
    const v1::SourceFrame& frame = finder.SiteOfSample(i);
    const auto [position, added] =
        positions.try_emplace({frame.function(), frame.file(), frame.line()}, sites.size());
    if (added) sites.push_back({frame.function(), frame.file(), frame.line()});
    AllocationSite& site = sites[position->second];
    site.estimate.Add(samples, i);
    const uint64_t part = (std::max(samples.time_ns(i), from) - from) / part_ns;
    ++site.history[std::min(part, parts - 1)];
  }
  std::ranges::sort(sites, {}, [](const AllocationSite& site) {
    return std::tuple(~site.estimate.bytes, site.function, site.line);
  });
  return sites;
}

uint64_t TrackedNanos(const v1::Header& header) {
  const uint64_t stopped = header.allocations().stopped_ns();
  const uint64_t until = stopped == 0 ? header.end_ns() : std::min(stopped, header.end_ns());
  return until - std::min(until, TrackedFrom(header));
}

}  // namespace profd
