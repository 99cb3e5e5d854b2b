#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <typeindex>

#include "base/clock.h"
#include "base/status.h"

// A target can make a system call on its files or its memory wait for ever, beyond the reach of any
// signal: through a FUSE file system, or a lock that it holds in the kernel. So a helper thread
// makes each such call, and is left behind if it does not return.
namespace profd {

// Who answers for a stall. While one of a party's calls is left behind, its others fail at once, so
// it can tie up only a few threads.
class Party {
 public:
  // For calls that are made directly.
  Party() = default;

  // Each kind of id is an enum of its own, and parties of two kinds are never the same.
  template <typename Id>
    requires std::is_enum_v<Id>
  static Party Of(Id id) {
    return {typeid(Id), static_cast<uint64_t>(id)};
  }
  static Party OfProcess(pid_t pid) { return Of(static_cast<ProcessId>(pid)); }
  static Party OfDevice(dev_t device) { return Of(DeviceId{device}); }
  static Party OfPath(std::string_view path) {
    return Of(PathHash{std::hash<std::string_view>()(path)});
  }

  auto operator<=>(const Party&) const = default;

 private:
  enum class ProcessId : pid_t {};
  enum class DeviceId : dev_t {};
  enum class PathHash : size_t {};

  Party(std::type_index kind, uint64_t id) : kind_(kind), id_(id) {}

  std::type_index kind_ = typeid(void);
  uint64_t id_ = 0;
};

// How much longer some work on a party's behalf may be kept waiting. Waiting for a CPU does not use
// it up. For one thread at a time.
class Patience {
 public:
  // For a call outside any Scope.
  static constexpr Duration kUsual = std::chrono::seconds(3);
  // Calls are then made directly.
  static constexpr Duration kEndless = Duration::max();

  // While it exists, this thread's calls count against `patience`.
  class Scope {
   public:
    explicit Scope(Patience& patience);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Patience* const outer_;
  };

  Patience(Party party, Duration allowance) : party_(party), allowance_(allowance) {}

  // False if `call` was not made, or has been left behind. It must own all that it touches.
  bool Run(std::function<void()> call);

  Duration waited() const { return waited_; }

  // Null outside any Scope.
  static Patience* Current();
  // Whether this thread makes its calls directly.
  static bool IsEndless() { return Current() != nullptr && Current()->allowance_ == kEndless; }
  // Calls of all threads that have been left behind, and have yet to return.
  static size_t CallsLeftBehind();

 private:
  bool TryRun(std::function<void()> call);

  Party party_;
  Duration allowance_;
  Duration waited_{};
};

// While it exists, this thread makes its calls itself, and waits for as long as they take.
class DirectCalls {
 private:
  Patience endless_{{}, Patience::kEndless};
  const Patience::Scope scope_{endless_};
};

// Tells whether a call of this thread's has failed since it was made. What was read meanwhile may
// then be incomplete, and must not be remembered.
class StallWatch {
 public:
  StallWatch();

  bool stalled() const;

 private:
  const uint64_t failures_before_;
};

// The result of `call`, or nothing if it stalls. `party` answers for it outside any Scope.
template <typename Call>
auto UnlessStalled(Party party, Call call) -> std::optional<decltype(call())> {
  const auto result = std::make_shared<std::optional<decltype(call())>>();
  Patience usual(party, Patience::kUsual);
  Patience& patience = Patience::Current() != nullptr ? *Patience::Current() : usual;
  if (!patience.Run([result, call = std::move(call)]() mutable { result->emplace(call()); })) {
    return std::nullopt;
  }
  return std::move(*result);
}

// DEADLINE_EXCEEDED, for something that `name` describes.
absl::Status Stalled(const std::string& name);

// As UnlessStalled, for a call that returns a status.
template <typename Call>
auto FailIfStalled(Party party, const std::string& name, Call call) -> decltype(call()) {
  auto result = UnlessStalled(party, std::move(call));
  if (!result) return Stalled(name);
  return *std::move(result);
}

// Has a helper thread close the descriptor, however long that takes. Closings queue up by party.
void CloseInBackground(Party party, int fd);

}  // namespace profd
