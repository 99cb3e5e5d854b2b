#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/address.h"
#include "base/byte_reader.h"
#include "base/io/scoped_fd.h"
#include "base/status.h"
#include "collector/proc/proc_dir.h"

namespace profd {

template <typename T>
Bytes BytesOf(const T& value) {
  return {reinterpret_cast<const uint8_t*>(&value), sizeof(T)};
}

// The address space that a process had when this was opened. After an exec every access fails, so
// nothing meant for one program can land in the next.
class TargetMemory {
 public:
  static absl::StatusOr<TargetMemory> Open(const ProcDir& process);

  // A copy that makes no write unless `authorize` has just allowed it.
  TargetMemory OnlyIf(std::function<absl::Status()> authorize) const;
  absl::Status Authorize() const { return authorize_ ? authorize_() : absl::OkStatus(); }

  // Excludes every other tracker of the process until all copies are destroyed or profd dies.
  absl::Status Lock() const;

  bool IsGone() const;

  // Empty unless all of it can be read.
  std::vector<uint8_t> ReadBytes(AddressRange range) const;

  template <typename T>
  std::optional<T> Read(VirtualAddress address) const {
    const std::vector<uint8_t> bytes = ReadBytes({address, address + sizeof(T)});
    return bytes.empty() ? std::nullopt : std::optional(ByteReader(bytes).Read<T>());
  }

  // As far as it can be read.
  std::string ReadPath(VirtualAddress address) const;

  // Writes to read-only pages too.
  absl::Status Write(VirtualAddress address, Bytes bytes) const;

 private:
  explicit TargetMemory(ScopedFd fd) : fd_(std::make_shared<const ScopedFd>(std::move(fd))) {}

  std::shared_ptr<const ScopedFd> fd_;
  std::function<absl::Status()> authorize_;
};

absl::Status AlreadyTracked();

}  // namespace profd
