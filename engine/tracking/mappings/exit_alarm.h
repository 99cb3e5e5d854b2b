#pragma once

#include <sys/types.h>

#include "base/io/scoped_fd.h"

namespace profd {

// A descriptor that becomes readable when one of some processes exits. The sampler's record of an
// exit wakes nobody.
class ExitAlarm {
 public:
  ExitAlarm();

  int fd() const { return exits_.get(); }

  // It rings once for this process, if the result is still open then.
  ScopedFd Watch(pid_t pid) const;
  void Silence() const;

 private:
  const ScopedFd exits_;
};

}  // namespace profd
