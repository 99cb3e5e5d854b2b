#include "export/frames/allocator_frames.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <ranges>
#include <string>
#include <string_view>

#include "export/short_name.h"
#include "profile/sample_type.h"

namespace profd {
namespace {

// Each takes in more than the one before.
enum class Role {
  kCaller,
  // It may call back into the program, or have the program's code inlined.
  kLibrary,
  // What is inlined into it is part of it.
  kWrapper,
  // So is what it calls.
  kAllocator,
};

bool StartsWithAny(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view it) { return name.starts_with(it); });
}

bool Contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// A library that holds nothing else needs no symbols. In any other module, an allocator that was
// hooked there is known by its namespace.
bool IsPartOfAllocator(const v1::Function& function, std::string_view name,
                       const v1::Allocations& allocations) {
  const std::string& module = function.module();
  const auto in = [&](const char* allocator, std::initializer_list<std::string_view> namespaces) {
    return StartsWithAny(name, namespaces) &&
           Contains(allocations.allocator(), absl::StrCat(allocator, " (", module, ")"));
  };
  return StartsWithAny(module, {"libjemalloc", "libtcmalloc", "libmimalloc"}) ||
         in("jemalloc", {"je_", "_rjem_"}) || in("tcmalloc", {"tc_", "tcmalloc::"}) ||
         in("mimalloc", {"mi_", "_mi_"});
}

// A program may define these as it likes, but the language calls them only to get memory.
bool IsLanguageAllocator(std::string_view name, std::string_view unqualified) {
  return StartsWithAny(unqualified,
                       {"operator new", "__rust_alloc", "__rust_realloc", "__rdl_alloc",
                        "__rdl_realloc", "__rg_alloc", "__rg_realloc"}) ||
         Contains(name, "core::alloc::global::GlobalAlloc");
}

// A program's own "leaky_malloc" is a site. It is taken for a wrapper only if its prefix is as
// short as in zmalloc, or a well-known one, or if several functions call it.
bool WrapsMalloc(const v1::Function& function, const std::string& unqualified) {
  std::string name = absl::AsciiStrToLower(unqualified);
  std::erase(name, '_');
  for (const char* stem : {"malloc", "calloc", "realloc", "rallocx", "memalign", "alignedalloc",
                           "valloc", "strdup", "strndup", "wcsdup"}) {
    const size_t prefix = name.find(stem);
    if (prefix == std::string::npos) continue;
    return prefix <= 2 || function.callers_size() > 1 ||
           StartsWithAny(name, {"py", "libc", "gi", "posix", "ztry", "crypto", "unchecked"});
  }
  return name.starts_with("profdrecordallocation");
}

bool IsRustLibraryPath(std::string_view path) {
  return StartsWithAny(path, {"std::", "alloc::", "core::", "hashbrown::"});
}

// A method is named "<Type as Trait>::method". It is the trait's if the type is generic or built
// in.
bool IsRustLibrary(std::string_view name) {
  // A C++ name ends in its parameters, and `core` is a common namespace there.
  if (!name.starts_with('<')) {
    return IsRustLibraryPath(name) && !Contains(name.substr(name.rfind('>') + 1), ")");
  }
  name.remove_prefix(std::min(name.find_first_not_of("<&"), name.size()));
  if (name.starts_with("mut ")) name.remove_prefix(4);
  const size_t as = name.find(" as ");
  return IsRustLibraryPath(name) ||
         (as != std::string_view::npos && !Contains(name.substr(0, as), "::") &&
          IsRustLibraryPath(name.substr(as + 4)));
}

Role RoleByName(const v1::Function& function, std::string_view name, const v1::Header& header) {
  const std::string bare = BareName(name);
  const std::string unqualified = bare.substr(bare.rfind(':') + 1);
  if (IsPartOfAllocator(function, bare, header.allocations()) ||
      IsLanguageAllocator(name, unqualified)) {
    return Role::kAllocator;
  }
  if (WrapsMalloc(function, unqualified)) return Role::kWrapper;
  return StartsWithAny(bare, {"std::", "__gnu_cxx::", "alloc::"}) || IsRustLibrary(name)
             ? Role::kLibrary
             : Role::kCaller;
}

Role RoleOf(const v1::Function& function, const v1::Header& header) {
  if (function.kind() != v1::Function::NATIVE) return Role::kCaller;
  Role role = RoleByName(function, function.name(), header);
  // Code that is shared with a wrapper does no more than the wrapper.
  for (const std::string_view name : FoldedFunctions(function.name())) {
    role = std::max(role, RoleByName(function, name, header));
  }
  return role;
}

const v1::Location& LeafOf(const v1::Profile& profile, uint32_t stack) {
  return profile.locations(profile.stacks().location(stack - 1));
}

// A sample of the heap is taken at the first instruction of a hooked function.
void MarkHookedFunctions(const v1::Profile& profile, std::vector<Role>& roles) {
  for (const uint32_t stack : profile.samples().stack()) {
    if (stack == 0) continue;
    const uint32_t function = LeafOf(profile, stack).frames().rbegin()->function();
    if (profile.functions(function).kind() != v1::Function::NATIVE) continue;
    roles[function] = std::max(roles[function], Role::kWrapper);
  }
}

// Marks the functions that only an allocator calls, in all of the profile's stacks.
void MarkCallees(const v1::Profile& profile, const std::vector<Role>& roles,
                 std::vector<bool>& allocators) {
  std::vector<bool> is_inside(profile.stacks().location_size() + 1);
  std::vector<bool> seen_inside(roles.size());
  std::vector<bool> seen_outside(roles.size());
  for (uint32_t stack = 1; stack < is_inside.size(); ++stack) {
    bool inside = is_inside[profile.stacks().callers(stack - 1)];
    for (const v1::SourceFrame& frame : std::views::reverse(LeafOf(profile, stack).frames())) {
      inside = inside || roles[frame.function()] == Role::kAllocator;
      (inside ? seen_inside : seen_outside)[frame.function()] = true;
    }
    is_inside[stack] = inside;
  }
  for (size_t i = 0; i < roles.size(); ++i) {
    const bool is_native = profile.functions(i).kind() == v1::Function::NATIVE;
    if (is_native && seen_inside[i] && !seen_outside[i]) allocators[i] = true;
  }
}

}  // namespace

std::vector<bool> FindAllocators(const v1::Profile& profile) {
  std::vector<bool> allocators(profile.functions_size());
  if (!IsAllocation(profile.header())) return allocators;
  std::vector<Role> roles;
  for (const v1::Function& function : profile.functions()) {
    roles.push_back(RoleOf(function, profile.header()));
  }
  if (TraitsOf(profile.header().kind()).tracks_heap()) MarkHookedFunctions(profile, roles);
  for (size_t i = 0; i < roles.size(); ++i) allocators[i] = roles[i] != Role::kCaller;
  for (const v1::Location& location : profile.locations()) {
    bool inside = false;
    for (const v1::SourceFrame& frame : std::views::reverse(location.frames())) {
      inside = inside || roles[frame.function()] >= Role::kWrapper;
      if (inside) allocators[frame.function()] = true;
    }
  }
  MarkCallees(profile, roles, allocators);
  return allocators;
}

}  // namespace profd
