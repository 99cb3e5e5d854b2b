#include "collector/heap/agent/agent_mapper.h"

#include <absl/strings/str_format.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstring>

#include "base/io/file.h"
#include "base/proc_text.h"
#include "collector/heap/program/process_limits.h"
#include "collector/heap/refusal.h"
#include "collector/proc/namespaces.h"

namespace profd {
namespace {

using agent::kPageSize;

// Nothing becomes executable after it is mapped, which MemoryDenyWriteExecute would forbid.
constexpr uint64_t kCode = PROT_READ | PROT_EXEC;
constexpr uint64_t kData = PROT_READ | PROT_WRITE;
constexpr uint64_t kNewPrivate = MAP_PRIVATE | MAP_FIXED_NOREPLACE;

SystemCall MapCall(AddressRange range, uint64_t protection, uint64_t flags, uint64_t offset) {
  return {"mmap",
          SYS_mmap,
          {range.start, range.size(), protection, flags, ~uint64_t{0}, offset},
          (flags & MAP_ANONYMOUS) != 0 ? std::nullopt : std::optional(4)};
}

SystemCall UnmapCall(AddressRange range) {
  return {"munmap", SYS_munmap, {range.start, range.size()}};
}

SystemCall WipeOnForkCall(AddressRange range) {
  return {"madvise", SYS_madvise, {range.start, range.size(), MADV_WIPEONFORK}};
}

absl::Status Failure(const SystemCall& call, int64_t result) {
  // Something was mapped there since the plan was made.
  if (result == -EEXIST) return StillLoading();
  return Refusal(
      absl::StrFormat("the process could not start profd's agent, because its %s failed: %s",
                      std::string(call.name), std::strerror(-result)),
      "Check its limits on descriptors, address space and locked memory, and whether a "
      "security policy keeps it from running code in a memfd");
}

// Whether the process can open this path to one of profd's descriptors.
bool CanOpen(const ProcDir& process, const std::string& path) {
  const std::string own = ReadFile("/proc/self/status").value_or("");
  const std::string other = process.Read("status");
  for (const char* key : {"Uid", "Gid", "CapEff"}) {
    if (StatusField(own, key) != StatusField(other, key)) return false;
  }
  return prctl(PR_GET_DUMPABLE) == 1 && IsSameFile(process, "root" + path, path) &&
         IsSameFile(process, "ns/user", "/proc/self/ns/user");
}

}  // namespace

// Closes the file in the end, and unless it is told to keep them, takes the new mappings back.
class AgentMapper::Session {
 public:
  Session(const ProcDir& process, BorrowedThread& thread,
          absl::FunctionRef<absl::Status(const SystemCall&)> may_call)
      : process_(process),
        thread_(thread),
        may_call_(may_call),
        locked_(LockedKibibytes(process)) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  ~Session() {
    for (const AddressRange range : made_) Call(UnmapCall(range)).IgnoreError();
    if (may_call_({"close", SYS_close, {}, 0}).ok()) thread_.Close();
  }

  void Keep() { made_.clear(); }

  absl::StatusOr<uint64_t> Call(const SystemCall& call, bool opens_file = false) {
    RETURN_IF_ERROR(may_call_(call));
    ASSIGN_OR_RETURN(const int64_t result, opens_file ? thread_.Open(call) : thread_.Call(call));
    if (result < 0) return Failure(call, result);
    return result;
  }

  absl::Status Map(const Mapping& mapping) {
    const auto [range, protection, flags, offset] = mapping;
    if (protection == kData && (locked_ > 0 || locks_mappings_.value_or(false))) {
      return MapUnlocked(mapping);
    }
    RETURN_IF_ERROR(Call(MapCall(range, protection, flags, offset)).status());
    if ((flags & MAP_FIXED) == 0) made_.insert(made_.begin(), range);
    RETURN_IF_ERROR(Unlock(range));
    return (flags & MAP_ANONYMOUS) == 0 ? absl::OkStatus() : Call(WipeOnForkCall(range)).status();
  }

 private:
  // After mlockall(MCL_FUTURE) each new mapping is locked, and counts against the limit on that.
  absl::Status Unlock(AddressRange range) {
    if (!locks_mappings_) locks_mappings_ = LockedKibibytes(process_) > locked_;
    if (!*locks_mappings_) return {};
    return Call({"munlock", SYS_munlock, {range.start, range.size()}}).status();
  }

  // A mapping that grows keeps its lock, or its lack of one. So no more than a page is ever locked.
  absl::Status MapUnlocked(const Mapping& mapping) {
    const auto [range, protection, flags, offset] = mapping;
    const bool replaces = (flags & MAP_FIXED) != 0;
    const VirtualAddress wanted = replaces ? 0 : range.start;
    ASSIGN_OR_RETURN(
        const VirtualAddress page,
        Call(MapCall({wanted, wanted + kPageSize}, protection, flags & ~MAP_FIXED, offset)));
    made_.insert(made_.begin(), {page, page + kPageSize});
    RETURN_IF_ERROR(Unlock(made_.front()));
    const uint64_t how = replaces ? MREMAP_MAYMOVE | MREMAP_FIXED : 0;
    RETURN_IF_ERROR(
        Call({"mremap", SYS_mremap, {page, kPageSize, range.size(), how, range.start}}).status());
    made_.front() = range;
    if (replaces) made_.erase(made_.begin());
    return {};
  }

  const ProcDir& process_;
  BorrowedThread& thread_;
  const absl::FunctionRef<absl::Status(const SystemCall&)> may_call_;
  const uint64_t locked_;
  std::optional<bool> locks_mappings_;
  // The latest first.
  std::vector<AddressRange> made_;
};

// The image comes after the rest of the code, so whoever finds its manifest finds all of that.
AgentMapper::AgentMapper(const ProcDir& process, const HookPlan& plan, uint64_t mapped,
                         uint64_t size)
    : process_(process), plan_(plan), size_(std::max(mapped, size)) {
  const auto add = [&](uint64_t start, uint64_t end, uint64_t protection, uint64_t flags) {
    const uint64_t offset = (flags & MAP_ANONYMOUS) != 0 ? 0 : start;
    if (start < end) {
      mappings_.push_back({{plan.agent + start, plan.agent + end}, protection, flags, offset});
    }
  };
  if (plan.code) {
    uint64_t offset = AgentMemory::kPagesOffset;
    for (const auto& [address, page] : plan.code->pages) {
      if (mappings_.empty() || mappings_.back().range.end != address) {
        mappings_.push_back({{address, address}, kCode, kNewPrivate, offset});
      }
      mappings_.back().range.end += kPageSize;
      offset += kPageSize;
    }
    add(PROFD_HEAP_ALIVE, PROFD_HEAP_SHARED, PROT_READ, kNewPrivate | MAP_ANONYMOUS);
    add(0, PROFD_HEAP_ALIVE, kCode, kNewPrivate);
  }
  add(std::max<uint64_t>(mapped, PROFD_HEAP_SHARED), size, kData, MAP_SHARED | MAP_FIXED_NOREPLACE);
  add(PROFD_HEAP_SHARED, mapped, kData, MAP_SHARED | MAP_FIXED);
}

uint64_t AgentMapper::bytes() const {
  uint64_t sum = 0;
  for (const Mapping& each : mappings_)
    sum += (each.flags & MAP_FIXED) != 0 ? 0 : each.range.size();
  return sum;
}

void AgentMapper::UseOwnFile() {
  absl::StatusOr<AgentMemory> memory = AgentMemory::Create(plan_.code);
  const std::string path =
      absl::StrFormat("/proc/%d/fd/%d", getpid(), memory.ok() ? memory->fd() : 0);
  if (!memory.ok() || !CanOpen(process_, path)) return;
  own_file_ = *std::move(memory);
  text_ = path;
}

SystemCall AgentMapper::OpenCall(VirtualAddress stub) const {
  if (!own_file_)
    return {"memfd_create", SYS_memfd_create, {stub, MFD_CLOEXEC | MFD_ALLOW_SEALING}};
  return {"openat",
          SYS_openat,
          {static_cast<uint64_t>(AT_FDCWD), stub, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK}};
}

std::vector<SystemCall> AgentMapper::Calls(VirtualAddress stub) const {
  std::vector<SystemCall> calls = {OpenCall(stub)};
  for (const auto [range, protection, flags, offset] : mappings_) {
    calls.push_back(MapCall(range, protection, flags, offset));
    if ((flags & MAP_ANONYMOUS) != 0) calls.push_back(WipeOnForkCall(range));
  }
  std::ranges::copy(BorrowedThread::CleanUpCalls(stub), std::back_inserter(calls));
  return calls;
}

absl::StatusOr<AgentMemory> AgentMapper::Run(
    BorrowedThread& thread, VirtualAddress stub,
    absl::FunctionRef<absl::Status(const SystemCall&)> may_call) {
  Session session(process_, thread, may_call);
  ASSIGN_OR_RETURN(const uint64_t file, session.Call(OpenCall(stub), /*opens_file=*/true));
  ASSIGN_OR_RETURN(AgentMemory memory,
                   own_file_ ? absl::StatusOr<AgentMemory>(*std::exchange(own_file_, std::nullopt))
                             : AgentMemory::Adopt(process_, file, plan_.code));
  if (CommitsMemoryStrictly() && !memory.Allocation(size_)()) {
    return Refusal("the host has no memory to spare for the agent", "Free some, and try again");
  }
  for (const Mapping& mapping : mappings_) RETURN_IF_ERROR(session.Map(mapping));
  session.Keep();
  return memory;
}

}  // namespace profd
