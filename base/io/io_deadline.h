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

// Names what a call waits for: a process, a device or a quota. While a call with some key is left
// behind, the others with that key fail at once, so one target can tie up only a few threads.
class IoKey {
 public:
  // For calls that are made directly.
  IoKey() = default;

  // Each kind of id is an enum of its own, and keys of two kinds are never the same.
  template <typename Id>
    requires std::is_enum_v<Id>
  static IoKey Of(Id id) {
    return {typeid(Id), static_cast<uint64_t>(id)};
  }
  static IoKey OfProcess(pid_t pid) { return Of(static_cast<ProcessId>(pid)); }
  static IoKey OfDevice(dev_t device) { return Of(DeviceId{device}); }
  static IoKey OfPath(std::string_view path) {
    return Of(PathHash{std::hash<std::string_view>()(path)});
  }

  auto operator<=>(const IoKey&) const = default;

 private:
  enum class ProcessId : pid_t {};
  enum class DeviceId : dev_t {};
  enum class PathHash : size_t {};

  IoKey(std::type_index kind, uint64_t id) : kind_(kind), id_(id) {}

  std::type_index kind_ = typeid(void);
  uint64_t id_ = 0;
};

// How much longer some work may be kept waiting by its calls, all together. Waiting for a CPU does
// not count. For one thread at a time.
class IoDeadline {
 public:
  // For a call outside any Scope.
  static constexpr Duration kUsual = std::chrono::seconds(3);
  // Calls are then made directly.
  static constexpr Duration kEndless = Duration::max();

  // While it exists, this thread's calls count against `deadline`.
  class Scope {
   public:
    explicit Scope(IoDeadline& deadline);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    IoDeadline* const outer_;
  };

  IoDeadline(IoKey io_key, Duration limit) : io_key_(io_key), limit_(limit) {}

  // False if `call` was not made, or has been left behind. It must own all that it touches.
  bool Run(std::function<void()> call);

  Duration waited() const { return waited_; }

  // Null outside any Scope.
  static IoDeadline* Current();
  // Whether this thread makes its calls directly.
  static bool IsEndless() { return Current() != nullptr && Current()->limit_ == kEndless; }
  // Calls of all threads that have been left behind, and have yet to return.
  static size_t CallsLeftBehind();

 private:
  bool TryRun(std::function<void()> call);

  IoKey io_key_;
  Duration limit_;
  Duration waited_{};
};

// While it exists, this thread makes its calls itself, and waits for as long as they take.
class DirectCalls {
 private:
  IoDeadline endless_{{}, IoDeadline::kEndless};
  const IoDeadline::Scope scope_{endless_};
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

// The result of `call`, or nothing if it stalls. Outside any Scope, its key is `io_key`.
template <typename Call>
auto UnlessStalled(IoKey io_key, Call call) -> std::optional<decltype(call())> {
  const auto result = std::make_shared<std::optional<decltype(call())>>();
  IoDeadline usual(io_key, IoDeadline::kUsual);
  IoDeadline& deadline = IoDeadline::Current() != nullptr ? *IoDeadline::Current() : usual;
  if (!deadline.Run([result, call = std::move(call)]() mutable { result->emplace(call()); })) {
    return std::nullopt;
  }
  return std::move(*result);
}

// DEADLINE_EXCEEDED, for something that `name` describes.
absl::Status Stalled(const std::string& name);

// As UnlessStalled, for a call that returns a status.
template <typename Call>
auto FailIfStalled(IoKey io_key, const std::string& name, Call call) -> decltype(call()) {
  auto result = UnlessStalled(io_key, std::move(call));
  if (!result) return Stalled(name);
  return *std::move(result);
}

// Has a helper thread close the descriptor, however long that takes. Closings queue up by key.
void CloseInBackground(IoKey io_key, int fd);

}  // namespace profd
