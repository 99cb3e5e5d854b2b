#include "collector/heap/program/target_memory.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <climits>

#include "collector/heap/refusal.h"

namespace profd {

absl::StatusOr<TargetMemory> TargetMemory::Open(const ProcDir& process) {
  ScopedFd fd(openat(process.fd(), process.LivePath("mem").c_str(), O_RDWR | O_CLOEXEC));
  if (fd) return TargetMemory(std::move(fd));
  const int error = errno;
  const absl::StatusOr<ProcStatus> status = process.Status();
  if (error == ESRCH || error == ENOENT || !status.ok() || !status->has_user_code()) {
    return StillLoading();
  }
  if (error != EACCES && error != EPERM)
    return ErrnoError("cannot open the target's memory", error);
  return absl::PermissionDeniedError(
      "cannot track the heap: profd may not write to the process's memory. Run profd as root, or "
      "start the program with `profd --native-alloc -- COMMAND`");
}

TargetMemory TargetMemory::OnlyIf(std::function<absl::Status()> authorize) const {
  TargetMemory copy = *this;
  copy.authorize_ = std::move(authorize);
  return copy;
}

absl::Status TargetMemory::Lock() const {
  return flock(fd_->get(), LOCK_EX | LOCK_NB) == 0 ? absl::OkStatus() : AlreadyTracked();
}

// Where nothing is mapped a read fails, but it ends at once when there is no address space.
bool TargetMemory::IsGone() const {
  char byte = 0;
  return pread(fd_->get(), &byte, 1, 0) == 0;
}

std::vector<uint8_t> TargetMemory::ReadBytes(AddressRange range) const {
  std::vector<uint8_t> bytes(range.size());
  if (pread(fd_->get(), bytes.data(), bytes.size(), range.start) != std::ssize(bytes))
    bytes.clear();
  return bytes;
}

std::string TargetMemory::ReadPath(VirtualAddress address) const {
  constexpr uint64_t kPiece = 256;
  std::string path;
  while (path.size() < PATH_MAX) {
    const VirtualAddress at = address + path.size();
    const std::vector<uint8_t> piece = ReadBytes({at, (at | (kPiece - 1)) + 1});
    const auto end = std::ranges::find(piece, 0);
    path.append(piece.begin(), end);
    if (piece.empty() || end != piece.end()) break;
  }
  return path;
}

absl::Status TargetMemory::Write(VirtualAddress address, Bytes bytes) const {
  RETURN_IF_ERROR(Authorize());
  const ssize_t written = pwrite(fd_->get(), bytes.data(), bytes.size(), address);
  if (written == std::ssize(bytes)) return {};
  if (written == 0) return StillLoading();
  return Refusal("the kernel forbids writing to the process's code through /proc/PID/mem",
                 "Boot with proc_mem.force_override=always, or start the program under heaptrack");
}

absl::Status AlreadyTracked() {
  return absl::AlreadyExistsError(
      "cannot track the heap: another profd is tracking this process's heap. Ask that one, or turn "
      "its tracking off with `profctl set --native-alloc=off`");
}

}  // namespace profd
