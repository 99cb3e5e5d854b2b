#include "symbolizer/jit/jitdump/pending_lines.h"

namespace profd::jitdump {

size_t PendingLines::BytesOf(Bytes body) {
  constexpr size_t kOverhead = 64;
  return body.size() + kOverhead;
}

void PendingLines::Add(Bytes body) {
  if (batch_ended_) *this = {};
  const auto [entry, is_new] = bodies_.try_emplace(ByteReader(body).Read<VirtualAddress>());
  if (!is_new) bytes_ -= BytesOf(entry->second);
  entry->second = std::vector(body.begin(), body.end());
  bytes_ += BytesOf(body);
}

std::vector<uint8_t> PendingLines::Take(VirtualAddress code) {
  batch_ended_ = true;
  auto entry = bodies_.extract(code);
  if (entry.empty()) return {};
  bytes_ -= BytesOf(entry.mapped());
  if (bodies_.empty()) *this = {};
  return std::move(entry.mapped());
}

}  // namespace profd::jitdump
