#include "collector/heap/program/loaded_program.h"

#include <elf.h>
#include <sys/mman.h>

#include <algorithm>

#include "base/io/file.h"
#include "base/text.h"
#include "collector/files/mapped_file.h"
#include "collector/heap/program/link_map.h"
#include "collector/heap/refusal.h"

namespace profd {
namespace {

constexpr char kLibcMark[] = "__libc_start_main";

bool IsWanted(std::string_view name) {
  return IsAllocatorSymbol(name) || name == kLoaderState || name == kLibcMark ||
         std::ranges::count(kFormerlyHooked, name) != 0;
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
    RETURN_IF_ERROR(ReadModules());
    RETURN_IF_ERROR(FindEntryPoints());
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

  absl::StatusOr<LoadedModule> ReadModuleAt(VirtualAddress address,
                                            LoadedModule::NameFilter wanted = IsWanted) const {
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
                              entry->range.start, wanted);
  }

  // Later ones come first.
  absl::StatusOr<const LoadedModule*> Keep(absl::StatusOr<LoadedModule> module) {
    if (!module.ok()) return module.status();
    auto& modules = program_.modules;
    return modules.insert(modules.begin(), std::make_unique<LoadedModule>(*std::move(module)))
        ->get();
  }

  // A launched program is inspected at each system call of its loader, so until that has mapped
  // everything, no symbols are read but the loader's.
  absl::Status ReadModules() {
    const VirtualAddress entry = Auxiliary(AT_ENTRY);
    if (Auxiliary(AT_BASE) != 0) {
      ASSIGN_OR_RETURN(const LoadedModule outline, ReadModuleAt(entry, nullptr));
      ASSIGN_OR_RETURN(program_.loader, Keep(ReadModuleAt(Auxiliary(AT_BASE))));
      return ReadStartupModules(outline);
    }
    ASSIGN_OR_RETURN(const LoadedModule* first, Keep(ReadModuleAt(entry)));
    if (IsMuslLoader(*first) || (Exports(*first, kLoaderState) && !first->Has(kLibcMark))) {
      program_.loader = first;
      return ReadStartupModules(*first);
    }
    executable_ = program_.libc = first;
    if (first->Has("malloc")) provider_ = first;
    ASSIGN_OR_RETURN(named_allocators_, FindNamedAllocators(*first));
    return {};
  }

  absl::Status ReadStartupModules(const LoadedModule& executable) {
    ASSIGN_OR_RETURN(const std::vector<VirtualAddress> dynamic_sections,
                     ListStartupModules(memory_, executable, *program_.loader));
    // The list of mappings may be older than a module.
    ASSIGN_OR_RETURN(program_.maps, process_.Maps());
    for (const VirtualAddress dynamic_section : dynamic_sections) {
      if (dynamic_section == program_.loader->dynamic_section().start) {
        RETURN_IF_ERROR(Consider(*program_.loader).status());
      } else if (!VdsoRange().Contains(dynamic_section)) {
        RETURN_IF_ERROR(ReadStartupModule(dynamic_section));
      }
    }
    return program_.libc == nullptr ? StillLoading() : absl::OkStatus();
  }

  absl::Status ReadStartupModule(VirtualAddress dynamic_section) {
    absl::StatusOr<LoadedModule> read = ReadModuleAt(dynamic_section);
    if (read.ok() && read->dynamic_section().start != dynamic_section) read = StillLoading();
    // No module after libc can provide malloc.
    if (!read.ok() && program_.libc != nullptr) return {};
    ASSIGN_OR_RETURN(const LoadedModule* module, Keep(std::move(read)));
    ASSIGN_OR_RETURN(const bool matters, Consider(*module));
    if (!matters) program_.modules.erase(program_.modules.begin());
    return {};
  }

  // Returns whether hooking uses the module.
  absl::StatusOr<bool> Consider(const LoadedModule& module) {
    if (executable_ == nullptr) executable_ = &module;
    if (provider_ == nullptr && Exports(module, "malloc")) provider_ = &module;
    if (program_.libc == nullptr && Exports(module, kLibcMark) && Exports(module, "syscall")) {
      program_.libc = &module;
    }
    ASSIGN_OR_RETURN(std::vector<Allocator> named, FindNamedAllocators(module));
    std::ranges::move(named, std::back_inserter(named_allocators_));
    return &module == executable_ || &module == provider_ || &module == program_.libc ||
           !named.empty();
  }

  void Use(Allocator allocator) {
    std::vector<EntryPoint>& all = program_.entry_points;
    const size_t known = all.size();
    if (std::ranges::any_of(all, &EntryPoint::stands_in_for_new)) ForgoOperatorNew(allocator);
    // The one that provides malloc may have been found by its other names too.
    for (EntryPoint& each : allocator.entry_points) {
      if (std::ranges::count(all, each.range, &EntryPoint::range) == 0)
        all.push_back(std::move(each));
    }
    if (all.size() > known) program_.allocator += (known == 0 ? "" : " and ") + allocator.name;
  }

  absl::Status UseMallocOf(const LoadedModule& module) {
    ASSIGN_OR_RETURN(Allocator allocator, IdentifyAllocator(module));
    Use(std::move(allocator));
    return {};
  }

  absl::Status FindEntryPoints() {
    // No process has a use for more, and each costs a search of the others' functions.
    constexpr size_t kMaxAllocators = 16;
    if (provider_ == nullptr && named_allocators_.empty()) {
      return Refusal(executable_->name() + " is linked statically and has no symbol for malloc",
                     "If it has a C allocator, run a build that is not stripped");
    }
    if (named_allocators_.size() > kMaxAllocators) {
      return Refusal("the process has too many allocators", "Link them as one shared library");
    }
    if (provider_ != nullptr) RETURN_IF_ERROR(UseMallocOf(*provider_));
    if (provider_ != executable_ && executable_->Has("malloc")) {
      RETURN_IF_ERROR(UseMallocOf(*executable_));
    }
    for (Allocator& allocator : named_allocators_) Use(std::move(allocator));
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
    if (!vdso.ok()) return {};
    program_.vdso =
        program_.modules.emplace_back(std::make_unique<LoadedModule>(*std::move(vdso))).get();
    return {};
  }

  const ProcDir& process_;
  const TargetMemory& memory_;
  std::string auxv_;
  ScopedFd root_;
  LoadedProgram program_;
  const LoadedModule* executable_ = nullptr;
  // Of malloc.
  const LoadedModule* provider_ = nullptr;
  std::vector<Allocator> named_allocators_;
};

}  // namespace

absl::StatusOr<LoadedProgram> InspectProgram(const ProcDir& process, const TargetMemory& memory) {
  return Inspector(process, memory).Run();
}

}  // namespace profd
