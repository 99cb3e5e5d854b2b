#include "collector/heap/program/allocators.h"

#include <algorithm>
#include <functional>
#include <set>
#include <span>

#include "arch/machine.h"
#include "collector/heap/program/allocator_functions.h"
#include "collector/heap/refusal.h"

namespace profd {
namespace {

using agent::Role;
using Function = AllocatorFunction;

// A variable that has the prefix of jemalloc's functions. The linker may drop any of those, but it
// keeps this.
constexpr std::string_view kJemallocMark = "malloc_message";
// These are known even where only functions are exported.
constexpr std::string_view kJemallocPrefixes[] = {"je_", "_rjem_"};
// Local functions of the file that holds jemalloc's operator new.
constexpr std::string_view kJemallocOperatorMarks[] = {"_ZL9handleOOMmb", "_Z7newImplILb0EEPvm",
                                                       "_Z13fallback_implILb0EEPvm",
                                                       "_Z15fallbackNewImplILb0EEPvm"};
// Its slow path, and a function that a stripped library still exports.
constexpr std::string_view kMimallocMarks[] = {"_mi_malloc_generic", "mi_process_init"};
constexpr std::string_view kGlibcMarks[] = {"gnu_get_libc_version", "__libc_setup_tls"};
// Its debugging build aborts if a block from malloc reaches operator delete.
constexpr char kDebugTcmallocMark[] = "_ZN11MallocBlock10alloc_map_E";
constexpr char kGlibcMalloc[] = "__libc_malloc";
constexpr char kMuslLoaderMark[] = "__dls3";
// Both came with musl 1.2.2. The first is the local name of its malloc.
constexpr char kMuslMalloc[] = "default_malloc";
constexpr char kMuslVersionMark[] = "_Fork";
constexpr char kStaticMuslMark[] = "__init_libc";
constexpr std::string_view kOtherMarks[] = {kGlibcMalloc,     kMuslLoaderMark, kMuslMalloc,
                                            kMuslVersionMark, kStaticMuslMark, "mallctl"};

bool HasAny(const LoadedModule& module, std::span<const std::string_view> names) {
  return std::ranges::any_of(names, [&](auto name) { return module.Has(std::string(name)); });
}

bool HasFunction(const LoadedModule& module, const std::string& name) {
  return module.Has(name) && module.Find(name)->is_function;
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

bool IsOperatorNew(Role role) {
  return role == Role::kNew || role == Role::kNewAligned || role == Role::kNewArray;
}

// Their blocks go unseen, and the allocator's name says so.
void Forgo(Allocator& allocator, const std::function<bool(Role)>& is_forgone) {
  const auto is_lost = [&](auto& each) { return is_forgone(each.role) && each.required; };
  if (std::ranges::any_of(allocator.entry_points, is_lost)) {
    allocator.name += " without some forms of new";
  }
  std::erase_if(allocator.entry_points, [&](auto& each) { return is_forgone(each.role); });
}

// The hooks of operator new call these in its place. The linker may have dropped them.
void MarkStandIns(Allocator& allocator, const std::string& malloc) {
  std::vector<EntryPoint>& all = allocator.entry_points;
  if (std::ranges::none_of(all, IsOperatorNew, &EntryPoint::role)) return;
  const auto mark = [&](auto found) {
    if (found != all.end()) found->stands_in_for_new = found->required = true;
    return found != all.end();
  };
  const bool has_plain = mark(std::ranges::find(all, malloc, &EntryPoint::name));
  const bool has_aligned = mark(std::ranges::find(all, Role::kAligned, &EntryPoint::role));
  Forgo(allocator, [&](Role role) {
    return IsOperatorNew(role) && !(role == Role::kNewAligned ? has_aligned : has_plain);
  });
}

bool HasJemallocOperators(const LoadedModule& module) {
  return module.name().starts_with("libjemalloc") || HasAny(module, kJemallocOperatorMarks);
}

// A program's own operator new must not be hooked, because the hook calls malloc in its place.
absl::Status CheckJemallocOperators(const LoadedModule& module) {
  if (HasJemallocOperators(module) || !module.Has("_Znwm") || module.has_symbol_table()) return {};
  return Refusal(module.name() + " is stripped, so its operator new may or may not be jemalloc's",
                 "Run a build that has its symbols, or link jemalloc as a shared library");
}

std::set<std::string> JemallocPrefixes(const LoadedModule& module) {
  std::set<std::string> prefixes;
  for (const std::string& name : module.NamesEndingIn(kJemallocMark)) {
    prefixes.insert(name.substr(0, name.size() - kJemallocMark.size()));
  }
  for (const std::string_view prefix : kJemallocPrefixes) prefixes.emplace(prefix);
  // A program may define the variable for a jemalloc that is elsewhere.
  std::erase_if(prefixes, [&](const std::string& prefix) {
    const bool marked = module.Has(prefix + std::string(kJemallocMark));
    return !HasFunction(module, prefix + "sdallocx") && !HasFunction(module, prefix + "dallocx") &&
           !(marked && HasFunction(module, prefix + "free"));
  });
  return prefixes;
}

Allocator Jemalloc(const LoadedModule& module, const std::string& prefix) {
  Allocator allocator{.name = "jemalloc (" + module.name() + ")"};
  Add(module, kCFunctions, prefix, allocator.entry_points);
  if (HasJemallocOperators(module)) Add(module, kOperators, "", allocator.entry_points);
  MarkStandIns(allocator, prefix + "malloc");
  return allocator;
}

Allocator Tcmalloc(const LoadedModule& module) {
  Allocator allocator{.name = "tcmalloc (" + module.name() + ")"};
  Add(module, kCFunctions, "", allocator.entry_points);
  Add(module, kCFunctions, "tc_", allocator.entry_points);
  Add(module, kTcmallocFunctions, "", allocator.entry_points);
  MarkStandIns(allocator, "malloc");
  return allocator;
}

Allocator Mimalloc(const LoadedModule& module) {
  Allocator allocator{.name = "mimalloc (" + module.name() + ")"};
  std::vector<EntryPoint>& entry_points = allocator.entry_points;
  Add(module, kMimallocFunctions, "", entry_points);
  // The standard functions that are no aliases wrap those, and may have inlined them.
  if (AreAliases(module, "malloc", "mi_malloc")) {
    Add(module, kCFunctions, "", entry_points);
    Add(module, kMimallocOverrides, "", entry_points);
  }
  if (AreAliases(module, "_Znwm", "mi_new")) Add(module, kOperators, "", entry_points);
  // Many are one jump, perhaps after an endbr64, to another with the same arguments. An operator
  // new that is longer has inlined the rest.
  constexpr uint64_t kLongestThunk = 9;
  for (EntryPoint& each : entry_points) {
    const bool is_thunk = !each.range.empty() && each.range.size() <= kLongestThunk;
    each.required = !is_thunk && (each.required || IsOperatorNew(each.role));
  }
  MarkStandIns(allocator, "mi_malloc");
  return allocator;
}

Allocator Libc(const LoadedModule& module, const std::string& name,
               std::span<const Function> peculiar = {}) {
  Allocator allocator{.name = name + " (" + module.name() + ")"};
  Add(module, peculiar, "", allocator.entry_points);
  Add(module, kCFunctions, "", allocator.entry_points);
  return allocator;
}

}  // namespace

bool IsAllocatorSymbol(std::string_view name) {
  constexpr size_t kLongestName = 64;
  if (name.size() > kLongestName) return false;
  const auto among = [&](std::span<const Function> functions) {
    return std::ranges::count(functions, name, &Function::name) != 0;
  };
  if (name.starts_with("_Z")) {
    return among(kOperators) || std::ranges::count(kJemallocOperatorMarks, name) != 0 ||
           name == kDebugTcmallocMark;
  }
  return (name.starts_with("tc_") && among(kTcmallocFunctions)) ||
         (name.starts_with("mi_") && among(kMimallocFunctions)) || among(kMimallocOverrides) ||
         std::ranges::count(kGlibcMarks, name) != 0 || std::ranges::count(kOtherMarks, name) != 0 ||
         std::ranges::count(kMimallocMarks, name) != 0 || name.ends_with(kJemallocMark) ||
         std::ranges::any_of(kCFunctions, [&](auto& each) { return name.ends_with(each.name); });
}

bool IsGlibc(const LoadedModule& module) { return HasAny(module, kGlibcMarks); }

bool IsMuslLoader(const LoadedModule& module) { return module.Has(kMuslLoaderMark); }

uint32_t ThreadIdOffset(const LoadedModule& libc) {
  if (IsGlibc(libc)) return kGlibcThreadIdOffset;
  const bool is_recent_musl = IsMuslLoader(libc)
                                  ? libc.Has(kMuslVersionMark)
                                  : libc.Has(kStaticMuslMark) && libc.Has(kMuslMalloc);
  return is_recent_musl ? kMuslThreadIdOffset : 0;
}

absl::StatusOr<Allocator> IdentifyAllocator(const LoadedModule& module) {
  // A static program that never frees has no free.
  if (IsMuslLoader(module) ||
      (module.Has(kStaticMuslMark) && AreAliases(module, "malloc", kMuslMalloc))) {
    return Libc(module, "musl", kMuslFunctions);
  }
  if (module.Has("free")) {
    if (AreAliases(module, "malloc", "mi_malloc")) return Mimalloc(module);
    if (AreAliases(module, "malloc", "tc_malloc")) {
      if (!module.Has(kDebugTcmallocMark) && module.name().find("_debug") == std::string::npos) {
        return Tcmalloc(module);
      }
      return Refusal("the process uses tcmalloc's debugging build, in " + module.name(),
                     "Run it with libtcmalloc or libtcmalloc_minimal");
    }
    if ((module.Has("mallctl") && module.Has("mallocx")) || JemallocPrefixes(module).contains("")) {
      RETURN_IF_ERROR(CheckJemallocOperators(module));
      return Jemalloc(module, "");
    }
    if (IsGlibc(module) && AreAliases(module, "malloc", kGlibcMalloc)) return Libc(module, "glibc");
  }
  return Refusal("the process uses an unknown allocator, the malloc in " + module.name(),
                 "Run it with the malloc of glibc or musl, or with jemalloc, tcmalloc or mimalloc");
}

absl::StatusOr<std::vector<Allocator>> FindNamedAllocators(const LoadedModule& module) {
  std::vector<Allocator> allocators;
  for (const std::string& prefix : JemallocPrefixes(module)) {
    if (module.has_interpreter()) RETURN_IF_ERROR(CheckJemallocOperators(module));
    allocators.push_back(Jemalloc(module, prefix));
  }
  if (HasFunction(module, "mi_free") && HasAny(module, kMimallocMarks)) {
    allocators.push_back(Mimalloc(module));
  }
  return allocators;
}

void ForgoOperatorNew(Allocator& allocator) {
  Forgo(allocator, IsOperatorNew);
  for (EntryPoint& each : allocator.entry_points) each.stands_in_for_new = false;
}

}  // namespace profd
