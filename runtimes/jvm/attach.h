#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <optional>
#include <string>

#include "collector/proc/proc_dir.h"
#include "runtimes/jvm/vm_flags.h"

namespace profd::jvm {

// Has a HotSpot VM write its perf map, as `jcmd PID Compiler.perfmap` does. No call waits for the
// VM, and its files and its socket can hold one up only as far as base/io/io_deadline.h allows.
//
// The VM takes commands on a socket, which it opens when it gets SIGQUIT and finds a trigger file.
// That signal kills any other program, and makes an unready VM print its threads. So it is sent
// only when all the conditions are seen to hold, and through a handle that no later process can
// inherit.
class Attach {
 public:
  enum class Progress { kUnderway, kWritten };

  explicit Attach(std::shared_ptr<const ProcDir> process) : process_(std::move(process)) {}
  Attach(const Attach&) = delete;
  Attach& operator=(const Attach&) = delete;
  ~Attach();

  // Starts a request, or takes the current one further. `read_flags` is called only when a signal
  // is needed. UNAVAILABLE means "not now". Any other error says what stands in the way.
  absl::StatusOr<Progress> Advance(absl::FunctionRef<std::optional<VmFlags>()> read_flags);

  // Whether the VM has a command that it has not answered.
  bool awaits_reply() const { return connection_ != nullptr; }

 private:
  using SharedFd = std::shared_ptr<const ScopedFd>;

  absl::Status CheckReady(const std::optional<VmFlags>& flags) const;
  absl::Status Signal(const ProcStatus& status);
  absl::StatusOr<Progress> Receive();
  void RemoveTrigger();
  // `call` must own all that it touches.
  template <typename Call>
  auto Guarded(Call call) const;

  const std::shared_ptr<const ProcDir> process_;
  // From the signal until the socket appears: the trigger file's directory, and the id in its name.
  SharedFd trigger_directory_;
  pid_t inner_id_ = 0;
  MonoTime signalled_at_;
  SharedFd connection_;
  std::string reply_;
};

}  // namespace profd::jvm
