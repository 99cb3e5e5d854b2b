#pragma once

#include <memory>
#include <optional>

#include "base/clock.h"

namespace profd {

// Something that can only be done at the right moment.
class RetryTask {
 public:
  virtual ~RetryTask() = default;

  // Whether it is worth a try now. This must be quick, and never wait.
  virtual bool IsWorthTrying() = 0;
  // How often to ask that.
  virtual Duration period() const = 0;
  // May wait for good. Returns how long to leave it alone, or nothing once it is done.
  virtual std::optional<Duration> Try() = 0;
};

// Tries `task` until it is done. One thread watches all tasks, for as long as there are any, and
// each try has a thread of its own, so that none holds up another. If the task is being tried
// already, it is tried again afterwards.
void KeepTrying(std::shared_ptr<RetryTask> task, bool at_once);

}  // namespace profd
