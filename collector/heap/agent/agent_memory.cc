#include "collector/heap/agent/agent_memory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "agent/heap/image.h"
#include "base/io/file.h"
#include "base/io/target_file.h"
#include "collector/heap/refusal.h"

namespace profd {
namespace {

// The target may have put any file there, and this one is about to be opened for writing.
absl::StatusOr<ScopedFd> OpenAgentFile(const ProcDir& process, const std::string& link) {
  const ScopedFd handle(openat(process.fd(), link.c_str(), O_PATH | O_CLOEXEC));
  const std::string path = PathOfDescriptor(handle.get());
  std::string name(sizeof(kAgentPath) - 1, '\0');
  if (readlink(path.c_str(), name.data(), name.size()) < 0 || name != kAgentPath ||
      !S_ISREG(CachedInfo(handle.get()).st_mode)) {
    return Refusal("profd cannot reach the memory of its agent", "Run profd as root");
  }
  return ScopedFd(open(path.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK));
}

absl::Status TamperedWith() {
  return Refusal("the memory of profd's agent has been tampered with");
}

bool Put(const ScopedFd& file, uint64_t offset, Bytes bytes) {
  return pwrite(file.get(), bytes.data(), bytes.size(), offset) == std::ssize(bytes);
}

}  // namespace

bool CommitsMemoryStrictly() {
  return ReadFile("/proc/sys/vm/overcommit_memory").value_or("").starts_with('2');
}

absl::StatusOr<AgentMemory> AgentMemory::Create(const std::optional<AgentCode>& code) {
  return Fill(ScopedFd(memfd_create(kAgentFileName, MFD_CLOEXEC | MFD_ALLOW_SEALING)), code);
}

absl::StatusOr<AgentMemory> AgentMemory::Adopt(const ProcDir& process, int descriptor,
                                               const std::optional<AgentCode>& code) {
  ASSIGN_OR_RETURN(ScopedFd file,
                   OpenAgentFile(process, process.LivePath("fd/" + std::to_string(descriptor))));
  if (fcntl(file.get(), F_GET_SEALS) < 0 || CachedInfo(file.get()).st_size != 0) {
    return TamperedWith();
  }
  return Fill(std::move(file), code);
}

absl::StatusOr<AgentMemory> AgentMemory::Open(const ProcDir& process, AddressRange range) {
  ASSIGN_OR_RETURN(ScopedFd file, OpenAgentFile(process, MappingLink(range)));
  return Map(std::move(file));
}

// profd sizes the file, so the target's own limit on that does not come into it.
absl::StatusOr<AgentMemory> AgentMemory::Fill(ScopedFd file, const std::optional<AgentCode>& code) {
  bool written = ftruncate(file.get(), kPagesOffset) == 0;
  if (code) {
    written = written && Put(file, 0, agent::AgentImage()) &&
              Put(file, PROFD_HEAP_MANIFEST, BytesOf(code->manifest));
    uint64_t offset = kPagesOffset;
    for (const auto& [address, page] : code->pages) {
      written = written && Put(file, offset, page);
      offset += page.size();
    }
  }
  if (written) return Map(std::move(file));
  return Refusal(std::string("profd cannot make the agent's memory: ") + std::strerror(errno),
                 "Check profd's own limits, such as `ulimit -f`");
}

absl::StatusOr<AgentMemory> AgentMemory::Map(ScopedFd file) {
  struct stat info{};
  if (fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0 ||
      fstat(file.get(), &info) != 0 || std::cmp_less(info.st_size, agent::kLargeAgentSize)) {
    return TamperedWith();
  }
  // This lock also holds against a profd that sees the process through another mount of /proc.
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0) return AlreadyTracked();
  ScopedMmap mapping(agent::kLargeAgentSize, PROT_READ | PROT_WRITE, MAP_SHARED, file.get());
  if (!mapping) return ErrnoError("cannot map the heap agent's memory");
  // A child of profd must not keep the lock alive.
  madvise(mapping.data(), mapping.size(), MADV_DONTFORK);
  return AgentMemory(std::move(file), std::move(mapping));
}

AgentMemory::AgentMemory(ScopedFd file, ScopedMmap mapping)
    : file_(std::make_shared<const ScopedFd>(std::move(file))),
      mapping_(std::move(mapping)),
      ring_(&shared().ring, shared().records),
      is_dense_(std::atomic_ref(shared().settings.is_dense).load() != 0) {}

agent::Shared& AgentMemory::shared() const {
  return *reinterpret_cast<agent::Shared*>(mapping_.data() + PROFD_HEAP_SHARED);
}

void AgentMemory::TurnOn(const agent::Settings& settings, uint64_t ring_bytes) {
  is_dense_ = settings.is_dense != 0;
  ring_.Open(ring_bytes);
  shared().tallies.allocator_called = 0;
  for (uint64_t& path : shared().churning) std::atomic_ref(path).store(0);
  std::atomic_ref(shared().traps.read).store(std::atomic_ref(shared().traps.made).load());
  // Word by word, because a thread may be reading them.
  std::array<uint64_t, sizeof(settings) / sizeof(uint64_t)> words;
  std::memcpy(words.data(), &settings, sizeof(settings));
  static_assert(offsetof(agent::Settings, on) == sizeof(settings) - 2 * sizeof(uint64_t));
  auto* word = reinterpret_cast<uint64_t*>(&shared().settings);
  for (const uint64_t value : words) std::atomic_ref(*word++).store(value);
}

void AgentMemory::TurnOff() {
  std::atomic_ref(shared().settings.on).store(0);
  std::atomic_ref(shared().settings.trap_window).store(0);
}

void AgentMemory::Clear() {
  // Each thread can add two more records at most.
  for (int attempt = 0; attempt < 1000 && !ring_.Close(); ++attempt) ring_.Discard();
  sampled().Clear();
  if (CommitsMemoryStrictly()) {
    for (agent::ThreadSlot& slot : shared().threads) std::atomic_ref(slot.owner).store(0);
    return;
  }
  // The filter stays: a thread may be about to count a removal.
  fallocate(fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, PROFD_HEAP_THREADS,
            agent::kLargeAgentSize - PROFD_HEAP_THREADS);
}

std::function<bool()> AgentMemory::Allocation(uint64_t size) const {
  return [file = file_, size] { return fallocate(file->get(), FALLOC_FL_KEEP_SIZE, 0, size) == 0; };
}

}  // namespace profd
