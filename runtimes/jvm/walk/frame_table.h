#pragma once

#include <absl/container/node_hash_map.h>

#include <mutex>
#include <string>
#include <tuple>
#include <vector>

#include "runtimes/instance.h"

namespace profd::jvm {

// Numbers all that one JVM's stored frames refer to, so that they keep their names when the code
// has gone. A frame's id is a piece of machine code, and its offset a place in the source. Equal
// things get equal numbers. Thread-safe.
class FrameTable final : public ManagedFrames {
 public:
  enum class FunctionId : uint32_t {};
  // A line of a function, together with the place that the function is inlined into.
  enum class PlaceId : uint32_t { kNone };
  enum class CodeId : uint32_t { kInterpreted };

  static constexpr size_t kUsualLimit = size_t{32} << 20;

  // Past `limit` bytes, what is new is shown as "[Unknown Method]".
  explicit FrameTable(size_t limit = kUsualLimit);

  FunctionId AddFunction(std::string name, std::string file = "", uint32_t line = 0);
  PlaceId AddPlace(FunctionId function, uint32_t line, PlaceId caller = PlaceId::kNone);
  CodeId AddCode(AddressRange range, JitCode::Tier tier, bool invisible = false);
  // For code that is no method.
  StoredFrame AddStub(std::string name, AddressRange range = {}, bool invisible = false);

  static StoredFrame FrameOf(CodeId code, PlaceId place) {
    return StoredFrame::Managed(static_cast<uint32_t>(code), static_cast<uint32_t>(place));
  }

  ManagedCode Describe(StoredFrame frame) const override;
  bool is_full() const;

 private:
  template <typename Value>
  struct Numbered {
    absl::node_hash_map<Value, uint32_t> numbers;
    std::vector<const Value*> values;
  };

  // 0 if it is new, and there is no room.
  template <typename Value>
  uint32_t Add(Numbered<Value>& table, const Value& value, size_t text_bytes = 0);

  mutable std::mutex mutex_;
  size_t room_ = SIZE_MAX;
  bool is_full_ = false;
  // Name, file and first line.
  Numbered<std::tuple<std::string, std::string, uint32_t>> functions_;
  Numbered<std::tuple<FunctionId, uint32_t, PlaceId>> places_;
  // Start, end, tier, and whether it is invisible.
  Numbered<std::tuple<uint64_t, uint64_t, JitCode::Tier, bool>> codes_;
};

}  // namespace profd::jvm
