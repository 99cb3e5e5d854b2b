#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "agent/heap/layout.h"
#include "base/status.h"
#include "collector/heap/program/loaded_module.h"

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

// musl's shared libc is also its dynamic loader.
bool IsMuslLoader(const LoadedModule& module);

// Where this libc keeps a thread's id, from the thread pointer. 0 if that is unknown.
uint32_t ThreadIdOffset(const LoadedModule& libc);

// The allocator of a module that defines malloc, or a refusal that names the module.
absl::StatusOr<Allocator> IdentifyAllocator(const LoadedModule& module);

// Those that a program can call by names of their own, whatever defines malloc: mimalloc, and
// jemalloc under any prefix. Rust links both in this way.
absl::StatusOr<std::vector<Allocator>> FindNamedAllocators(const LoadedModule& module);

// The agent can stand in for the operator new of only one allocator. This is for the others.
void ForgoOperatorNew(Allocator& allocator);

}  // namespace profd
