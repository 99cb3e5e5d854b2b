#include "collector/heap/agent_memory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "agent/heap/images.h"
#include "base/file.h"
#include "base/target_file.h"
#include "collector/heap/bootstrap_script.h"
#include "collector/heap/refusal.h"
#include "collector/heap/target_memory.h"

namespace profd {
namespace {

ScopedFd OpenHandle(const ProcDir& process, const std::string& entry) {
  return ScopedFd(openat(process.fd(), entry.c_str(), O_PATH | O_CLOEXEC));
}

ScopedFd OpenMapping(const ProcDir& process, AddressRange range) {
  return OpenHandle(process, MappingLink(range));
}

bool LeadsToAgentFile(int directory, const std::string& link) {
  const std::string wanted = std::string("/memfd:") + kAgentFileName;
  std::string start(wanted.size(), '\0');
  return readlinkat(directory, link.c_str(), start.data(), start.size()) >= 0 && start == wanted;
}

// The descriptor that the target keeps for a profd without privilege.
ScopedFd OpenKeptDescriptor(const ProcDir& process, VirtualAddress address) {
  uint64_t inode = 0;
  for (const MapsEntry& entry : process.Maps().value_or(std::vector<MapsEntry>())) {
    if (entry.range.start == address) inode = entry.inode;
  }
  const std::string directory = process.LivePath("fd");
  ScopedFd found;
  ListDirectory(process.fd(), directory, [&](const char* name, ino_t) {
    const std::string path = directory + "/" + name;
    if (!LeadsToAgentFile(process.fd(), path)) return true;
    ScopedFd handle = OpenHandle(process, path);
    if (handle && CachedInfo(handle.get()).st_ino == inode) found = std::move(handle);
    return !found;
  });
  return found;
}

}  // namespace

std::vector<uint8_t> ConfiguredImage(const agent::Settings& settings) {
  std::vector<uint8_t> image(agent::AgentImage().begin(), agent::AgentImage().end());
  std::ranges::copy(BytesOf(settings), image.begin());
  return image;
}

bool CanOpenMappings(const ProcDir& process, const std::vector<MapsEntry>& maps) {
  const auto first = std::ranges::find_if(maps, &MapsEntry::has_file);
  return first != maps.end() && OpenMapping(process, first->range);
}

absl::StatusOr<AgentMemory> AgentMemory::Create(const agent::Settings& settings) {
  ScopedFd file(memfd_create(kAgentFileName, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ftruncate(file.get(), agent::kAgentSize) != 0) {
    return ErrnoError("cannot make the heap agent's memory");
  }
  ASSIGN_OR_RETURN(AgentMemory memory, Map(std::move(file)));
  std::ranges::copy(ConfiguredImage(settings), memory.mapping_.data());
  return memory;
}

absl::StatusOr<AgentMemory> AgentMemory::Open(const ProcDir& process, VirtualAddress address) {
  ScopedFd handle = OpenMapping(process, {address, address + PROFD_HEAP_ALIVE});
  if (!handle) handle = OpenKeptDescriptor(process, address);
  // The target may have mapped any file there, and this one is about to be opened for writing.
  const std::string path = PathOfDescriptor(handle.get());
  if (!LeadsToAgentFile(AT_FDCWD, path) || !S_ISREG(CachedInfo(handle.get()).st_mode)) {
    return Refusal("profd cannot reach the memory of its agent", "Run profd as root");
  }
  return Map(ScopedFd(open(path.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK)));
}

absl::StatusOr<AgentMemory> AgentMemory::Map(ScopedFd file) {
  struct stat info{};
  if (fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0 ||
      fstat(file.get(), &info) != 0 || info.st_size != agent::kAgentSize) {
    return Refusal("the memory of profd's agent has been tampered with");
  }
  // This lock also holds against a profd that sees the process through another mount of /proc.
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0) return AlreadyTracked();
  ScopedMmap mapping(agent::kAgentSize, PROT_READ | PROT_WRITE, MAP_SHARED, file.get());
  if (!mapping) return ErrnoError("cannot map the heap agent's memory");
  // A child of profd must not keep the lock alive.
  madvise(mapping.data(), mapping.size(), MADV_DONTFORK);
  return AgentMemory(std::move(file), std::move(mapping));
}

AgentMemory::AgentMemory(ScopedFd file, ScopedMmap mapping)
    : file_(std::move(file)),
      mapping_(std::move(mapping)),
      ring_(&shared().ring, shared().records) {}

agent::Settings& AgentMemory::settings() const {
  return *reinterpret_cast<agent::Settings*>(mapping_.data());
}

agent::Shared& AgentMemory::shared() const {
  return *reinterpret_cast<agent::Shared*>(mapping_.data() + PROFD_HEAP_SHARED);
}

agent::AddressSet AgentMemory::sampled() const {
  const uint32_t bits = std::atomic_ref(settings().set_bits).load();
  return {shared().filter, shared().table, std::clamp<int>(bits, 1, agent::AddressSet::kMaxBits)};
}

void AgentMemory::TurnOn(const agent::Settings& wanted, uint64_t ring_bytes) {
  // Word by word, because a thread may be reading them.
  std::array<uint64_t, sizeof(wanted) / sizeof(uint64_t)> words;
  std::memcpy(words.data(), &wanted, sizeof(wanted));
  ring_.Open(ring_bytes);
  shared().tallies.allocator_called = 0;
  static_assert(offsetof(agent::Settings, on) + sizeof(uint64_t) == sizeof(wanted));
  auto* word = reinterpret_cast<uint64_t*>(&settings());
  for (const uint64_t value : words) std::atomic_ref(*word++).store(value);
}

void AgentMemory::TurnOff() { std::atomic_ref(settings().on).store(0); }

void AgentMemory::Clear() {
  // Each thread can add two more records at most.
  for (int attempt = 0; attempt < 1000 && !ring_.Close(); ++attempt) ring_.Discard();
  sampled().Clear();
  // The filter stays: a thread may be about to count a removal.
  constexpr uint64_t kStart = PROFD_HEAP_THREADS;
  fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, kStart,
            agent::kAgentSize - kStart);
}

}  // namespace profd
