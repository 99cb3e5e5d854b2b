#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "agent/heap/layout.h"
#include "base/status.h"
#include "collector/heap/module.h"

namespace profd {

// A function to hook.
struct EntryPoint {
  const LoadedModule* module = nullptr;
  std::string name;
  AddressRange range;
  agent::Role role = agent::Role::kMalloc;
  // False if the totals are right without it.
  bool required = true;
  // Whether operator new's hook calls it in that function's place.
  bool stands_in_for_new = false;
};

struct Allocator {
  // Such as "jemalloc (libjemalloc.so.2)".
  std::string name;
  // Each function once, whatever its aliases.
  std::vector<EntryPoint> entry_points;
};

// Whether the functions below look for this symbol.
bool IsAllocatorSymbol(std::string_view name);

bool IsGlibc(const LoadedModule& module);

// The allocator of a module that defines malloc, or a refusal that names the module.
absl::StatusOr<Allocator> IdentifyAllocator(const LoadedModule& module);

// A jemalloc whose functions have a prefix, as in Rust and Redis's own builds. It serves beside
// whatever defines malloc. Without entry points if there is none.
absl::StatusOr<Allocator> FindPrefixedAllocator(const LoadedModule& module);

// The functions of libc through which a program installs a seccomp filter.
std::vector<EntryPoint> SeccompEntryPoints(const LoadedModule& libc);

}  // namespace profd
