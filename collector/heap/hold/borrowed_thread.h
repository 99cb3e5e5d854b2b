#pragma once

#include <sys/user.h>

#include <memory>
#include <string>
#include <vector>

#include "base/status.h"
#include "collector/heap/hold/stub_space.h"
#include "collector/heap/hold/system_call.h"
#include "collector/heap/hold/tracee.h"

namespace profd {

// Has a stopped thread make system calls, with its signals blocked, and then leaves it as it was.
//
// Each call runs in a stub that goes on to close the file that was opened, restore the signal mask
// and the registers, and resume the thread's own code. profd stops it before that. So wherever
// profd dies, the thread puts itself right. It touches none of the thread's stack.
class BorrowedThread {
 public:
  static constexpr uint64_t kStubBytes = 208;

  // The calls that the thread makes if profd dies.
  static std::vector<SystemCall> CleanUpCalls(VirtualAddress stub);

  // `text`, of up to 31 bytes, comes to lie at the start of `stub`.
  static absl::StatusOr<std::unique_ptr<BorrowedThread>> Borrow(const Tracee& tracee,
                                                                StubSpace& stubs, AddressRange stub,
                                                                const std::string& text);
  ~BorrowedThread();

  pid_t tid() const { return tracee_.tid(); }

  // These give the call's result, which is negative for an error. There is one file at a time.
  absl::StatusOr<int64_t> Open(const SystemCall& call);
  absl::StatusOr<int64_t> Call(const SystemCall& call);
  void Close();

 private:
  BorrowedThread(const Tracee& tracee, StubSpace& stubs, AddressRange stub)
      : tracee_(tracee), stubs_(stubs), stub_(stub) {}

  bool SetRegisters(uint64_t entry, const SystemCall& call) const;
  absl::StatusOr<int64_t> Run(uint64_t entry, const SystemCall& call);
  bool RunUntil(PtraceStop::Kind kind);

  const Tracee tracee_;
  StubSpace& stubs_;
  const AddressRange stub_;
  user_regs_struct registers_{};
  uint64_t signal_mask_ = 0;
  int file_ = -1;
  // While it is not, the thread is the stub's to restore.
  bool is_stopped_ = false;
};

}  // namespace profd
