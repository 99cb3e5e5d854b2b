#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <vector>

#include "base/address.h"
#include "base/byte_reader.h"

namespace profd::jitdump {

// Debug records that wait for their code. Most writers put each just before its load, but LLVM's
// ORC writes all of a module's, and then all its loads. Not thread-safe.
class PendingLines {
 public:
  // How much it would hold with this record's body added.
  size_t BytesWith(Bytes body) const { return (batch_ended_ ? 0 : bytes_) + BytesOf(body); }
  size_t bytes() const { return bytes_; }

  // The first record after a load starts a batch, and drops what the last batch left.
  void Add(Bytes body);
  // For each load. Empty if no record is for the code that starts there.
  std::vector<uint8_t> Take(VirtualAddress code);

 private:
  static size_t BytesOf(Bytes body);

  absl::flat_hash_map<VirtualAddress, std::vector<uint8_t>> bodies_;
  size_t bytes_ = 0;
  bool batch_ended_ = false;
};

}  // namespace profd::jitdump
