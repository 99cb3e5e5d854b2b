#include "collector/heap/allocators.h"

#include <algorithm>
#include <span>

#include "collector/heap/refusal.h"

namespace profd {
namespace {

using agent::Role;

struct Function {
  std::string_view name;
  Role role;
  bool required = true;
};

// Each library defines some of these.
constexpr Function kCFunctions[] = {
    {"malloc", Role::kMalloc},
    {"calloc", Role::kCalloc},
    {"realloc", Role::kRealloc},
    {"free", Role::kFree},
    {"cfree", Role::kFree},
    {"free_sized", Role::kFree},
    {"free_aligned_sized", Role::kFree},
    {"aligned_alloc", Role::kAligned},
    {"memalign", Role::kAligned},
    {"posix_memalign", Role::kPosixMemalign},
    {"valloc", Role::kPageAligned},
    {"pvalloc", Role::kPageAligned},
    {"mallocx", Role::kMalloc},
    {"rallocx", Role::kRealloc},
    {"xallocx", Role::kResizeInPlace},
    {"dallocx", Role::kFree},
    {"sdallocx", Role::kFree},
};

// Its aligned operator new only calls aligned_alloc, unless the linker has inlined that.
constexpr Function kJemallocOperators[] = {
    {"_Znwm", Role::kNew},
    {"_Znam", Role::kNew},
    {"_ZnwmRKSt9nothrow_t", Role::kNew},
    {"_ZnamRKSt9nothrow_t", Role::kNew},
    {"_ZnwmSt11align_val_t", Role::kNewAligned, false},
    {"_ZnamSt11align_val_t", Role::kNewAligned, false},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t", Role::kNewAligned, false},
    {"_ZnamSt11align_val_tRKSt9nothrow_t", Role::kNewAligned, false},
    {"_ZdlPv", Role::kFree},
    {"_ZdaPv", Role::kFree},
    {"_ZdlPvm", Role::kFree},
    {"_ZdaPvm", Role::kFree},
    {"_ZdlPvRKSt9nothrow_t", Role::kFree},
    {"_ZdaPvRKSt9nothrow_t", Role::kFree},
    {"_ZdlPvSt11align_val_t", Role::kFree},
    {"_ZdaPvSt11align_val_t", Role::kFree},
    {"_ZdlPvmSt11align_val_t", Role::kFree},
    {"_ZdaPvmSt11align_val_t", Role::kFree},
    {"_ZdlPvSt11align_val_tRKSt9nothrow_t", Role::kFree},
    {"_ZdaPvSt11align_val_tRKSt9nothrow_t", Role::kFree},
};

// Its operators new and delete are aliases of these, which a program's own cannot be mistaken for.
constexpr Function kTcmallocFunctions[] = {
    {"tc_malloc_skip_new_handler", Role::kMalloc},
    {"tc_new", Role::kNew},
    {"tc_newarray", Role::kNew},
    {"tc_new_nothrow", Role::kNew},
    {"tc_newarray_nothrow", Role::kNew},
    {"tc_new_aligned", Role::kNewAligned},
    {"tc_newarray_aligned", Role::kNewAligned},
    {"tc_new_aligned_nothrow", Role::kNewAligned},
    {"tc_newarray_aligned_nothrow", Role::kNewAligned},
    {"tc_delete", Role::kFree},
    {"tc_deletearray", Role::kFree},
    {"tc_delete_sized", Role::kFree},
    {"tc_deletearray_sized", Role::kFree},
    {"tc_delete_nothrow", Role::kFree},
    {"tc_deletearray_nothrow", Role::kFree},
    {"tc_delete_aligned", Role::kFree},
    {"tc_deletearray_aligned", Role::kFree},
    {"tc_delete_sized_aligned", Role::kFree},
    {"tc_deletearray_sized_aligned", Role::kFree},
    {"tc_delete_aligned_nothrow", Role::kFree},
    {"tc_deletearray_aligned_nothrow", Role::kFree},
};

constexpr Function kSeccompFunctions[] = {
    {"prctl", Role::kPrctl, false},
    {"syscall", Role::kSyscall, false},
};

constexpr std::string_view kJemallocPrefixes[] = {"je_", "_rjem_"};

// Local functions of the file that holds jemalloc's operator new.
constexpr std::string_view kJemallocOperatorMarks[] = {"_ZL9handleOOMmb", "_Z7newImplILb0EEPvm",
                                                       "_Z13fallback_implILb0EEPvm",
                                                       "_Z15fallbackNewImplILb0EEPvm"};
constexpr std::string_view kGlibcMarks[] = {"gnu_get_libc_version", "__libc_setup_tls"};
// Its debugging build aborts if a block from malloc reaches operator delete.
constexpr char kDebugTcmallocMark[] = "_ZN11MallocBlock10alloc_map_E";
constexpr char kGlibcMalloc[] = "__libc_malloc";

bool HasAny(const LoadedModule& module, std::span<const std::string_view> names) {
  return std::ranges::any_of(names, [&](auto name) { return module.Has(std::string(name)); });
}

bool AreAliases(const LoadedModule& module, const std::string& first, const std::string& second) {
  return module.Has(first) && module.Has(second) &&
         module.Find(first)->address == module.Find(second)->address;
}

void Add(const LoadedModule& module, std::span<const Function> functions, std::string_view prefix,
         std::vector<EntryPoint>& entry_points) {
  for (const Function& function : functions) {
    const std::string name = std::string(prefix) + std::string(function.name);
    const LoadedModule::Symbol* symbol = module.Find(name);
    if (symbol == nullptr) continue;
    // An empty range makes the planner refuse whatever is not plain code, such as an IFUNC.
    const AddressRange range{symbol->address,
                             symbol->address + (symbol->is_function ? symbol->size : 0)};
    if (std::ranges::count(entry_points, range, &EntryPoint::range) == 0) {
      entry_points.push_back({&module, name, range, function.role, function.required});
    }
  }
}

// The first function of each role is the standard one.
void MarkStandIns(Allocator& allocator) {
  for (const Role role : {Role::kMalloc, Role::kAligned}) {
    const auto found = std::ranges::find(allocator.entry_points, role, &EntryPoint::role);
    if (found != allocator.entry_points.end()) found->stands_in_for_new = true;
  }
}

// A program's own operator new must not be hooked, because the hook calls malloc in its place.
absl::StatusOr<Allocator> Jemalloc(const LoadedModule& module, std::string_view prefix) {
  Allocator allocator{.name = "jemalloc (" + module.name() + ")"};
  Add(module, kCFunctions, prefix, allocator.entry_points);
  if (module.name().starts_with("libjemalloc") || HasAny(module, kJemallocOperatorMarks)) {
    MarkStandIns(allocator);
    Add(module, kJemallocOperators, "", allocator.entry_points);
  } else if (module.Has("_Znwm") && !module.has_symbol_table()) {
    return Refusal(module.name() + " is stripped, so its operator new may or may not be jemalloc's",
                   "Run a build that has its symbols, or link jemalloc as a shared library");
  }
  return allocator;
}

Allocator Tcmalloc(const LoadedModule& module) {
  Allocator allocator{.name = "tcmalloc (" + module.name() + ")"};
  Add(module, kCFunctions, "", allocator.entry_points);
  Add(module, kCFunctions, "tc_", allocator.entry_points);
  MarkStandIns(allocator);
  Add(module, kTcmallocFunctions, "", allocator.entry_points);
  return allocator;
}

}  // namespace

bool IsAllocatorSymbol(std::string_view name) {
  const auto among = [&](std::span<const Function> functions) {
    return std::ranges::count(functions, name, &Function::name) != 0;
  };
  if (name.starts_with("_Z")) {
    return among(kJemallocOperators) || std::ranges::count(kJemallocOperatorMarks, name) != 0 ||
           name == kDebugTcmallocMark;
  }
  if (among(kTcmallocFunctions) || among(kSeccompFunctions) || name == kGlibcMalloc ||
      std::ranges::count(kGlibcMarks, name) != 0) {
    return true;
  }
  for (const std::string_view prefix : kJemallocPrefixes) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  if (name.starts_with("tc_")) name.remove_prefix(3);
  return among(kCFunctions) || name == "mallctl";
}

bool IsGlibc(const LoadedModule& module) { return HasAny(module, kGlibcMarks); }

absl::StatusOr<Allocator> IdentifyAllocator(const LoadedModule& module) {
  if (module.Has("free")) {
    if (module.Has("mallctl") && module.Has("mallocx")) return Jemalloc(module, "");
    if (AreAliases(module, "malloc", "tc_malloc")) {
      if (!module.Has(kDebugTcmallocMark) && module.name().find("_debug") == std::string::npos) {
        return Tcmalloc(module);
      }
      return Refusal("the process uses tcmalloc's debugging build, in " + module.name(),
                     "Run it with libtcmalloc or libtcmalloc_minimal");
    }
    if (IsGlibc(module) && AreAliases(module, "malloc", kGlibcMalloc)) {
      Allocator allocator{.name = "glibc (" + module.name() + ")"};
      Add(module, kCFunctions, "", allocator.entry_points);
      return allocator;
    }
  }
  return Refusal("the process uses an unknown allocator, the malloc in " + module.name(),
                 "Run it with glibc's malloc, jemalloc or tcmalloc");
}

absl::StatusOr<Allocator> FindPrefixedAllocator(const LoadedModule& module) {
  for (const std::string_view view : kJemallocPrefixes) {
    const std::string prefix(view);
    if (module.Has(prefix + "mallocx") && !module.Has("mallocx")) return Jemalloc(module, prefix);
  }
  return Allocator{};
}

std::vector<EntryPoint> SeccompEntryPoints(const LoadedModule& libc) {
  std::vector<EntryPoint> entry_points;
  Add(libc, kSeccompFunctions, "", entry_points);
  return entry_points;
}

}  // namespace profd
