#include "engine/tracking/mappings/mapping_loader.h"

#include <algorithm>
#include <array>

#include "collector/files/vdso.h"
#include "collector/heap/agent_file.h"

namespace profd {
namespace {

// Runtimes keep generated code in shared memory, which the kernel lists as a file.
bool IsSharedMemory(const MapsEntry& entry) {
  constexpr std::array kPrefixes = {"/memfd:", "/dev/zero", "/dev/shm/", "/SYSV", "/anon_hugepage"};
  return entry.writable ||
         std::ranges::any_of(kPrefixes, [&](const char* it) { return entry.path.starts_with(it); });
}

// What to subtract from the mapping's addresses. Empty if it holds none of the file's code.
std::optional<uint64_t> BiasOf(const MapsEntry& entry, const ObjectFile& file) {
  if (const auto start = file.CodeAddressAt(entry.file_offset))
    return entry.range.start - start->value;
  // A loader of the program's own may map the headers along with the code.
  for (const Section& section : file.sections()) {
    const uint64_t within = section.header.sh_offset - entry.file_offset;
    if ((section.header.sh_flags & SHF_EXECINSTR) == 0 || within >= entry.range.size()) continue;
    if (const auto start = file.CodeAddressAt(section.header.sh_offset))
      return entry.range.start + within - start->value;
  }
  return std::nullopt;
}

}  // namespace

LoadedMapping MappingLoader::Load(const MapsEntry& entry, MonoTime mapped_at,
                                  absl::FunctionRef<const ProcessAccess&()> access, Reach reach) {
  Mapping mapping{.range = entry.range};
  if (!entry.has_file() && entry.path != kVdsoPath) {
    // A perf record has such a mark, and no inode, for a file whose path the kernel could not give.
    mapping.unreadable = entry.path == "//toolong" || entry.path == "//enomem";
    return {mapping};
  }
  mapping.file_offset = entry.file_offset;
  mapping.path = entry.path;
  mapping.inode = entry.inode;
  mapping.is_heap_hook = entry.path == kAgentPath;
  if (mapping.is_heap_hook) return {mapping};

  const auto unreadable = [&](absl::Status problem) {
    mapping.unreadable = true;
    return LoadedMapping{std::move(mapping), std::move(problem)};
  };
  if (reach == Reach::kNoFile && entry.has_file())
    return unreadable(absl::ResourceExhaustedError(""));
  absl::StatusOr<ModuleCache::Found> found =
      entry.has_file() ? modules_.Find({entry.device, entry.inode}, entry.path,
                                       [&] { return access().root_fd(); })
                       : Vdso();
  if (found.ok() && found->module == nullptr) {
    if (reach != Reach::kAnyFile) return unreadable(absl::ResourceExhaustedError(""));
    const StallWatch watch;
    found = Open(entry, mapped_at, access());
    if (watch.stalled()) return unreadable(Stalled(entry.path));
  }
  if (!found.ok()) {
    const bool is_generated = absl::IsInvalidArgument(found.status()) || IsSharedMemory(entry);
    return is_generated ? LoadedMapping{std::move(mapping)} : unreadable(found.status());
  }
  std::shared_ptr<Module> module = found->module;
  if (Module* const appended = module->appended().get();
      appended != nullptr && appended->file().CodeAddressAt(entry.file_offset)) {
    // The cache knows the file by its outer module, so this keeps that one too.
    module = std::shared_ptr<Module>(module, appended);
  }
  const std::optional<uint64_t> bias = BiasOf(entry, module->file());
  if (!bias) return {std::move(mapping)};
  mapping.module = std::move(module);
  mapping.address_bias = *bias;
  return {.mapping = std::move(mapping), .file = found->file, .opened = found->opened};
}

absl::StatusOr<ModuleCache::Found> MappingLoader::Vdso() {
  if (vdso_.module == nullptr) {
    ASSIGN_OR_RETURN(ScopedFd fd, OpenVdso());
    ASSIGN_OR_RETURN(vdso_, modules_.Add({}, std::move(fd), kVdsoPath, nullptr));
  }
  return ModuleCache::Found{vdso_.module};
}

absl::StatusOr<ModuleCache::Found> MappingLoader::Open(const MapsEntry& entry, MonoTime mapped_at,
                                                       const ProcessAccess& access) {
  ASSIGN_OR_RETURN(const TargetFile fd,
                   host_.OpenMappedFile(access.process.get(), access.root_fd(), entry, mapped_at));
  return modules_.Add({entry.device, entry.inode}, fd, entry.path, access.root);
}

}  // namespace profd
