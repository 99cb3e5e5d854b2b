#include "collector/tags/segment.h"

#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

namespace profd {
namespace {

// These bound the memory and the time that a target can make profd spend.
constexpr size_t kMaxSegmentBytes = size_t{1} << 30;
constexpr uint64_t kMaxSlots = 1 << 21;

absl::Status Damaged(const char* what) {
  return absl::DataLossError(absl::StrCat("cannot use the SDK's shared memory: ", what,
                                          ". Check the program for stray writes"));
}

// A mapping of a file that can shrink, or of huge pages that can run out, could raise SIGBUS.
absl::StatusOr<size_t> SealedSize(int fd) {
  const int seals = fcntl(fd, F_GET_SEALS);
  struct statfs file_system{};
  struct stat file{};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0) return Damaged("its size is not sealed");
  if (fstatfs(fd, &file_system) != 0 || file_system.f_type != TMPFS_MAGIC) {
    return Damaged("it is not ordinary memory");
  }
  if (fstat(fd, &file) != 0) return ErrnoError("cannot examine the SDK's shared memory");
  const size_t size = file.st_size;
  if (size < sizeof(profd_header) || size > kMaxSegmentBytes) {
    return Damaged("its size is not between 4 KiB and 1 GiB");
  }
  return size;
}

}  // namespace

absl::StatusOr<SdkSegment> SdkSegment::Map(int fd, pid_t inner_pid, Duration clock_offset) {
  ASSIGN_OR_RETURN(const size_t size, SealedSize(fd));
  ScopedMmap memory(size, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
  if (!memory) return ErrnoError("cannot map the SDK's shared memory");
  madvise(memory.data(), size, MADV_DONTDUMP);
  SdkSegment segment(std::move(memory), clock_offset);

  const profd_header& header = segment.header();
  const uint64_t magic = LoadShared(header.magic);
  if (magic == 0) return absl::NotFoundError("the SDK's shared memory is not ready");
  if (magic != PROFD_MAGIC) return Damaged("its header is damaged");
  if (const uint32_t version = LoadShared(header.version); version != PROFD_LAYOUT_VERSION) {
    return absl::UnimplementedError(
        absl::StrCat("cannot use the SDK's shared memory: it has layout ", version,
                     " and this profd reads layout ", PROFD_LAYOUT_VERSION, ". Upgrade profd"));
  }
  if (LoadShared(header.pid) != inner_pid) {
    return absl::NotFoundError("the SDK's shared memory belongs to another process");
  }
  if (!segment.LocateTables()) return Damaged("a table lies outside it");
  return segment;
}

template <typename Element>
bool SdkSegment::Locate(uint64_t offset, uint64_t count, std::span<const Element>& out) const {
  if (offset % alignof(Element) != 0 || offset > memory_.size() ||
      count > (memory_.size() - offset) / sizeof(Element)) {
    return false;
  }
  out = {reinterpret_cast<const Element*>(memory_.data() + offset), count};
  return true;
}

template <typename Slot>
bool SdkSegment::Locate(const profd_table& table, SlotTable<Slot>& out) const {
  const uint64_t capacity = LoadShared(table.capacity);
  return capacity <= kMaxSlots && capacity % PROFD_SLOTS_PER_GROUP == 0 &&
         Locate(LoadShared(table.slots), capacity, out.slots) &&
         Locate(LoadShared(table.changes), capacity / PROFD_SLOTS_PER_GROUP, out.changes);
}

bool SdkSegment::LocateTables() {
  const profd_header& shared = header();
  return Locate(shared.logs, logs_) && Locate(shared.code, code_) &&
         Locate(LoadShared(shared.switches), logs_.slots.size() * PROFD_SWITCHES_PER_LOG,
                switches_) &&
         Locate(LoadShared(shared.names), LoadShared(shared.name_bytes), names_) &&
         Locate(shared.allocation_logs, allocation_logs_) &&
         Locate(LoadShared(shared.allocations),
                allocation_logs_.slots.size() * PROFD_ALLOCATION_LOG_BYTES, allocations_) &&
         Locate(LoadShared(shared.classes), std::min(LoadShared(shared.class_capacity), kMaxSlots),
                classes_);
}

std::optional<SdkName> SdkSegment::ReadName(uint32_t id) const {
  const size_t offset = size_t{id} * PROFD_NAME_UNIT;
  const size_t text_offset = offset + sizeof(profd_name);
  if (id < PROFD_FIRST_NAME || text_offset > names_.size()) return std::nullopt;
  const auto name = CopyShared<profd_name>(&names_[offset]);
  if (name.length == 0 || name.length > PROFD_MAX_NAME_BYTES ||
      name.length > names_.size() - text_offset) {
    return std::nullopt;
  }
  std::string text(&names_[text_offset], name.length);
  if (profd_hash_name(name.kind, text.data(), text.size()) != name.hash) return std::nullopt;
  return SdkName{name.kind, std::move(text)};
}

void SdkSegment::RenewLease(MonoTime now) {
  // Every reader asks for the same length, so the last to write is right.
  __atomic_store_n(&mutable_header().lease, ToTargetTime(now + kLease), __ATOMIC_SEQ_CST);
}

void SdkSegment::RenewAllocationLease(MonoTime now, uint64_t interval) {
  profd_header& shared = mutable_header();
  __atomic_store_n(&shared.allocation_interval, interval, __ATOMIC_SEQ_CST);
  __atomic_store_n(&shared.allocation_lease, ToTargetTime(now + kLease), __ATOMIC_SEQ_CST);
}

MonoTime SdkSegment::FromTargetTime(uint64_t time) const {
  const auto offset = static_cast<uint64_t>(clock_offset_.count());
  if (clock_offset_ > Duration::zero() && time < offset) return {};
  return FromNanos(time - offset);
}

}  // namespace profd
