// The libraries' headers that most files include. They are parsed once, which takes a third off the
// build. A file still includes what it uses.

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>
#include <google/protobuf/extension_set.h>
#include <google/protobuf/generated_enum_reflection.h>
#include <google/protobuf/generated_message_reflection.h>
#include <google/protobuf/message.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <set>
#include <span>
#include <string>
#include <thread>
#include <typeindex>
#include <variant>
#include <vector>

// Templates that nearly every file would otherwise instantiate for itself.
namespace profd::precompiled {
inline auto Subspan(std::span<const uint8_t> bytes) { return bytes.first(1).subspan(1); }
inline auto Bytes(const std::vector<uint8_t>& bytes) { return std::span<const uint8_t>(bytes); }
inline auto Words(const std::vector<uint64_t>& words) { return std::span<const uint64_t>(words); }
inline bool Later(std::chrono::steady_clock::time_point time) {
  return time + std::chrono::seconds(1) > time + std::chrono::milliseconds(1);
}
inline absl::StatusOr<std::string> Text(std::optional<std::string> text) { return *text; }
}  // namespace profd::precompiled
