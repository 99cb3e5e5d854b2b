#include "collector/heap/loaded_program.h"

#include <elf.h>
#include <link.h>
#include <sys/mman.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "collector/heap/refusal.h"
#include "collector/proc/mapped_file.h"

namespace profd {
namespace {

constexpr char kClock[] = "__vdso_clock_gettime";
constexpr char kLoaderState[] = "_r_debug";
constexpr char kLibcMark[] = "__libc_start_main";

bool IsWanted(std::string_view name) {
  return IsAllocatorSymbol(name) || name == kClock || name == kLoaderState || name == kLibcMark;
}

bool Exports(const LoadedModule& module, const std::string& name) {
  return module.Has(name) && module.Find(name)->exported;
}

class Inspector {
 public:
  Inspector(const ProcDir& process, const TargetMemory& memory)
      : process_(process), memory_(memory) {}

  absl::StatusOr<LoadedProgram> Run() && {
    ASSIGN_OR_RETURN(auxv_, ReadFileAt(process_.fd(), process_.LivePath("auxv")));
    ASSIGN_OR_RETURN(program_.maps, process_.Maps());
    ASSIGN_OR_RETURN(root_, process_.OpenRoot());
    RETURN_IF_ERROR(CheckWordSize());
    // The kernel fills in the auxiliary vector once it has mapped the program.
    if (Auxiliary(AT_ENTRY) == 0) return StillLoading();
    ASSIGN_OR_RETURN(const LoadedModule* executable, Keep(ReadModuleAt(Auxiliary(AT_ENTRY))));
    if (Auxiliary(AT_BASE) != 0) {
      ASSIGN_OR_RETURN(program_.loader, Keep(ReadModuleAt(Auxiliary(AT_BASE))));
    } else if (Exports(*executable, kLoaderState) && !executable->Has(kLibcMark)) {
      program_.loader = executable;
    }
    if (program_.loader != nullptr) {
      RETURN_IF_ERROR(WalkLoadedModules(*executable));
    } else {
      program_.libc = executable;
      if (executable->Has("malloc")) provider_ = executable;
    }
    RETURN_IF_ERROR(FindEntryPoints(*executable));
    RETURN_IF_ERROR(ReadVdso());
    return std::move(program_);
  }

 private:
  uint64_t Auxiliary(uint64_t type) const {
    ByteReader reader({reinterpret_cast<const uint8_t*>(auxv_.data()), auxv_.size()});
    while (reader.remaining() > 0) {
      if (const auto entry = reader.Read<Elf64_auxv_t>(); entry.a_type == type) {
        return entry.a_un.a_val;
      }
    }
    return 0;
  }

  // A 32-bit process's auxiliary vector has another layout, so ask its file.
  absl::Status CheckWordSize() const {
    if (program_.maps.empty()) return StillLoading();
    if (Auxiliary(AT_PAGESZ) != 0) return {};
    const auto first = std::ranges::find_if(program_.maps, &MapsEntry::has_file);
    return first == program_.maps.end() ? StillLoading()
                                        : ReadModuleAt(first->range.start).status();
  }

  absl::StatusOr<LoadedModule> ReadModuleAt(VirtualAddress address) const {
    const std::vector<MapsEntry>& maps = program_.maps;
    auto entry = std::ranges::find_if(maps, [&](auto& e) { return e.range.Contains(address); });
    if (entry == maps.end()) return StillLoading();
    if (!entry->has_file()) {
      return Refusal("the program's code was moved out of its file, as huge-page tools do");
    }
    const MapsEntry& inside = *entry;
    // With small segments, several mappings begin at the start of the file.
    const auto starts_file = [&](const MapsEntry& other) {
      return other.inode == inside.inode && other.file_offset == 0;
    };
    while (entry != maps.begin() && !starts_file(*entry)) --entry;
    while (entry != maps.begin() && starts_file(entry[-1]) &&
           entry[-1].range.end == entry->range.start) {
      --entry;
    }
    absl::StatusOr<TargetFile> file = OpenMappedFile(&process_, root_.get(), inside, Now());
    if (!file.ok()) return Refusal(Printable(ToStd(file.status().message())));
    return LoadedModule::Read(std::string(BaseName(inside.path)), *std::move(file),
                              entry->range.start, IsWanted);
  }

  // Later ones come first.
  absl::StatusOr<const LoadedModule*> Keep(absl::StatusOr<LoadedModule> module) {
    if (!module.ok()) return module.status();
    auto& modules = program_.modules;
    return modules.insert(modules.begin(), std::make_unique<LoadedModule>(*std::move(module)))
        ->get();
  }

  VirtualAddress LoaderState(const LoadedModule& executable) const {
    const AddressRange section = executable.dynamic_section();
    for (VirtualAddress at = section.start; at < section.end; at += sizeof(Elf64_Dyn)) {
      const std::optional<Elf64_Dyn> entry = memory_.Read<Elf64_Dyn>(at);
      if (!entry || entry->d_tag == DT_NULL) break;
      if (entry->d_tag == DT_DEBUG) return entry->d_un.d_ptr;
    }
    const LoadedModule::Symbol* symbol = program_.loader->Find(kLoaderState);
    return symbol == nullptr ? 0 : symbol->address;
  }

  // A module joins the loader's list once it is wholly mapped, and all up to libc stay for good.
  absl::Status WalkLoadedModules(const LoadedModule& executable) {
    constexpr int kMostModules = 4096;
    const std::optional<r_debug> state = memory_.Read<r_debug>(LoaderState(executable));
    auto next = reinterpret_cast<VirtualAddress>(state ? state->r_map : nullptr);
    for (int i = 0; i < kMostModules && program_.libc == nullptr; ++i) {
      const std::optional<link_map> link = memory_.Read<link_map>(next);
      if (!link) return StillLoading();
      next = reinterpret_cast<VirtualAddress>(link->l_next);
      RETURN_IF_ERROR(Consider(reinterpret_cast<VirtualAddress>(link->l_ld)));
    }
    return program_.libc == nullptr ? StillLoading() : absl::OkStatus();
  }

  absl::Status Consider(VirtualAddress dynamic_section) {
    if (VdsoRange().Contains(dynamic_section)) return {};
    const LoadedModule* module = nullptr;
    for (const std::unique_ptr<LoadedModule>& known : program_.modules) {
      if (known->dynamic_section().start == dynamic_section) module = known.get();
    }
    if (module == nullptr) {
      ASSIGN_OR_RETURN(LoadedModule read, ReadModuleAt(dynamic_section));
      // The list of mappings may be older than the module.
      if (read.dynamic_section().start != dynamic_section) return StillLoading();
      if (!(provider_ == nullptr && Exports(read, "malloc")) && !Exports(read, kLibcMark) &&
          !read.name().starts_with(kGateLibraryPrefix)) {
        return {};
      }
      ASSIGN_OR_RETURN(module, Keep(std::move(read)));
    }
    if (provider_ == nullptr && Exports(*module, "malloc")) provider_ = module;
    if (Exports(*module, kLibcMark) && Exports(*module, "syscall")) program_.libc = module;
    return {};
  }

  absl::Status Use(absl::StatusOr<Allocator> allocator) {
    if (!allocator.ok() || allocator->entry_points.empty()) return allocator.status();
    program_.allocator += (program_.allocator.empty() ? "" : " and ") + allocator->name;
    std::ranges::move(allocator->entry_points, std::back_inserter(program_.entry_points));
    return {};
  }

  absl::Status FindEntryPoints(const LoadedModule& executable) {
    if (provider_ == nullptr) {
      return Refusal(executable.name() + " is linked statically and has no symbol for malloc",
                     "If it has a C allocator, run a build that is not stripped");
    }
    RETURN_IF_ERROR(Use(IdentifyAllocator(*provider_)));
    if (provider_ != &executable && executable.Has("malloc")) {
      RETURN_IF_ERROR(Use(IdentifyAllocator(executable)));
    }
    RETURN_IF_ERROR(Use(FindPrefixedAllocator(executable)));
    std::ranges::move(SeccompEntryPoints(*program_.libc),
                      std::back_inserter(program_.entry_points));
    std::ranges::stable_partition(program_.modules, [&](auto& m) { return m.get() == provider_; });
    return {};
  }

  AddressRange VdsoRange() const {
    const auto entry = std::ranges::find(program_.maps, "[vdso]", &MapsEntry::path);
    return entry == program_.maps.end() ? AddressRange{} : entry->range;
  }

  absl::Status ReadVdso() {
    const std::vector<uint8_t> image = memory_.ReadBytes(VdsoRange());
    ScopedFd file(memfd_create("vdso", MFD_CLOEXEC));
    RETURN_IF_ERROR(
        WriteAll(file.get(), {reinterpret_cast<const char*>(image.data()), image.size()}));
    absl::StatusOr<LoadedModule> vdso =
        LoadedModule::Read("[vdso]", std::move(file), VdsoRange().start, IsWanted);
    if (!vdso.ok() || !vdso->Has(kClock)) {
      return Refusal("the process has no vDSO to tell the time with", "Boot without vdso=0");
    }
    program_.clock_gettime = vdso->Find(kClock)->address;
    program_.vdso =
        program_.modules.emplace_back(std::make_unique<LoadedModule>(*std::move(vdso))).get();
    return {};
  }

  const ProcDir& process_;
  const TargetMemory& memory_;
  std::string auxv_;
  ScopedFd root_;
  LoadedProgram program_;
  const LoadedModule* provider_ = nullptr;
};

}  // namespace

absl::StatusOr<LoadedProgram> InspectProgram(const ProcDir& process, const TargetMemory& memory) {
  return Inspector(process, memory).Run();
}

}  // namespace profd
